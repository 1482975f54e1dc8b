import { type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import { buffer } from "node:stream/consumers";

const TIMEOUT_MS = 5000;

/** One HTTP request on a connection of its own, with a time limit unless `options` has a signal. Any status is a result. */
export async function exchange(
  url: URL,
  options: RequestOptions,
  body?: Buffer,
): Promise<{ status: number; body: Buffer }> {
  const request = url.protocol === "https:" ? httpsRequest : httpRequest;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options, agent: false }, resolve)
      .on("error", (error) => reject(error.name === "AbortError" ? new Error(`${url.host} did not answer`) : error))
      .end(body);
  });
  return { status: response.statusCode ?? 0, body: await buffer(response) };
}
