/** One gRPC call through the router. Its messages are never decoded. */
import * as http2 from "node:http2";
import { status } from "@grpc/grpc-js";
import { headersForCaller } from "./headers.ts";

const { NGHTTP2_CANCEL, NGHTTP2_FLAG_END_STREAM } = http2.constants;

const statusHeaders = (code: status, message: string): http2.OutgoingHttpHeaders => ({
  "grpc-status": String(code),
  "grpc-message": encodeURI(message),
});

/** Stream ids end at 2^31, which a busy tenant reaches in days. Past this id the connection is replaced. */
const LAST_STREAM_ID = 2_000_000_000;

const LOST = "The connection to the tenant's pod was lost.";

/** An error listener that does nothing: a stream that fails also closes, and `close` is handled. */
export const ignore = (): void => undefined;

/** Passes bytes on with backpressure, and leaves the ending to its caller. It is cheaper than `Readable.pipe`. */
function pipe(from: http2.Http2Stream, to: http2.Http2Stream): void {
  from.on("data", (chunk: Buffer) => {
    if (to.writable && !to.write(chunk)) {
      from.pause();
      to.once("drain", () => from.resume());
    }
  });
}

export class Call {
  /** The call's gRPC status. It stays CANCELLED, as when the caller goes away, until another is known. */
  code: number = status.CANCELLED;
  readonly #caller: http2.ServerHttp2Stream;
  #pod: http2.ClientHttp2Stream | undefined;
  #trailers: http2.OutgoingHttpHeaders | undefined;

  constructor(caller: http2.ServerHttp2Stream) {
    this.#caller = caller;
  }

  get isOver(): boolean {
    return this.#caller.closed || this.#caller.destroyed || this.#caller.headersSent;
  }

  /** Answers in the pod's place, unless it is too late for that. */
  refuse(code: status, message: string): void {
    if (this.isOver) return;
    this.code = code;
    const headers = { ":status": 200, "content-type": "application/grpc", ...statusHeaders(code, message) };
    this.#caller.respond(headers, { endStream: true });
    this.#caller.resume();
  }

  /** Ends the call at any stage. Nothing more passes either way. */
  end(code: status, message: string): void {
    this.refuse(code, message);
    if (!this.#caller.writableEnded) {
      this.#trailers = statusHeaders(code, message);
      this.#caller.end();
    }
    this.#cancelPod();
  }

  /** Joins the two streams, with backpressure both ways. These events fire once, and `on` is cheaper than `once`. */
  forward(session: http2.ClientHttp2Session, headers: readonly string[]): void {
    const caller = this.#caller;
    const pod = (this.#pod = session.request(headers).on("error", ignore));

    pipe(caller, pod);
    // Node ends a stream that was reset as if it were complete, and the pod must not take half an upload for all.
    caller.on("end", () => caller.aborted || pod.end());
    caller.on("close", () => this.#cancelPod());

    pod.on("trailers", (_parsed: unknown, _flags: number, raw: string[]) => (this.#trailers ??= headersForCaller(raw)));
    pod.on("response", (parsed: http2.IncomingHttpHeaders, flags: number, raw: string[]) => {
      if (this.isOver) return;
      const endStream = (flags & NGHTTP2_FLAG_END_STREAM) !== 0;
      try {
        caller.respond(headersForCaller(raw), { endStream, waitForTrailers: !endStream });
      } catch {
        this.refuse(status.INTERNAL, "The tenant's pod sent headers that cannot be passed on.");
        return;
      }
      if (endStream) this.code = Number(parsed["grpc-status"] ?? status.UNKNOWN);
      pipe(pod, caller);
      pod.on("end", () => caller.writableEnded || caller.end());
    });
    pod.on("close", () => {
      this.refuse(status.UNAVAILABLE, LOST);
      caller.resume();
      if (!caller.writableEnded) caller.end();
      if ((pod.id ?? 0) > LAST_STREAM_ID) session.close();
    });
    caller.on("wantTrailers", () => {
      try {
        const trailers = this.#trailers ?? statusHeaders(status.UNAVAILABLE, LOST);
        caller.sendTrailers(trailers);
        this.code = Number(trailers["grpc-status"] ?? status.UNKNOWN);
      } catch (error) {
        caller.destroy(error as Error);
      }
    });
  }

  #cancelPod(): void {
    const pod = this.#pod;
    if (pod?.closed) pod.destroy();
    else if (pod?.writableEnded) pod.close(NGHTTP2_CANCEL);
    else pod?.destroy(new Error("the call was cancelled"));
  }
}
