import * as grpc from "@grpc/grpc-js";

/** By default a channel waits up to two minutes before it tries a failed peer again; a pod is back in seconds. */
const OPTIONS = {
  "grpc.initial_reconnect_backoff_ms": 200,
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  "grpc.service_config_disable_resolution": 1,
  "grpc.enable_http_proxy": 0,
};

/** Unary calls to one address inside the cluster, without TLS. */
export class UnaryClient {
  readonly #client: grpc.Client;

  constructor(address: string) {
    this.#client = new grpc.Client(address, grpc.credentials.createInsecure(), OPTIONS);
  }

  call<Response>(
    { path, requestSerialize, responseDeserialize }: grpc.MethodDefinition<object, object>,
    request: object,
    timeoutMs: number,
    headers: Record<string, string> = {},
  ): Promise<Response> {
    const metadata = grpc.Metadata.fromHttp2Headers(headers);
    const options = { deadline: Date.now() + timeoutMs };
    return new Promise((resolve, reject) => {
      const settle = (error: Error | null, response?: object): void =>
        error ? reject(error) : resolve(response as Response);
      this.#client.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, metadata, options, settle);
    });
  }

  isReachable(timeoutMs: number): Promise<boolean> {
    return new Promise((resolve) => this.#client.waitForReady(Date.now() + timeoutMs, (error) => resolve(!error)));
  }

  close(): void {
    this.#client.close();
  }
}

/** The status of a failed call. */
export function statusOf(error: unknown): grpc.status {
  const { code } = error as Partial<grpc.ServiceError>;
  return typeof code === "number" && code in grpc.status ? code : grpc.status.UNKNOWN;
}
