/** What a pipeline needs of the service that hosts its repository, and a client for that service's REST API. */
import { cannotRun, EXIT, Failure } from "../output/failure.ts";

/** GitHub calls it a pull request, and GitLab a merge request. */
export interface Proposal {
  branch: string;
  title: string;
  body: string;
}

export interface Review {
  /** The request that was merged, as in `#12`. */
  request: string;
  /** The JSON report of its last preview of the stack. It is undefined if there is none, or it has expired. */
  report?: string;
}

export interface CodeHost {
  /** Puts `body` on the pipeline's request, in the place of this login's comment that begins with `marker`. */
  putComment(marker: string, body: string): Promise<void>;
  /** Gives undefined if `commit` has not come through a request. */
  findReview(commit: string, stack: string): Promise<Review | undefined>;
  /** Opens a request to merge a branch into the pipeline's, and gives its URL. */
  propose(proposal: Proposal): Promise<string>;
  /** The user and the password with which git may push, joined by a colon. */
  gitLogin: string;
}

const PAGE = 100;

export class Api {
  readonly #root: string;
  readonly #headers: Record<string, string>;

  constructor(root: string, token: string) {
    this.#root = root;
    // Unlike a header of the service's own, this one is not passed on when a download redirects to another host.
    this.#headers = { authorization: `Bearer ${token}`, "user-agent": "facectl", "content-type": "application/json" };
  }

  async json<T>(path: string, method = "GET", body?: object): Promise<T> {
    return (await this.#require(await this.#send(path, method, body), `${method} ${path}`).json()) as T;
  }

  /** Reads every page of a list. */
  async list<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    for (let page = 1; items.length === (page - 1) * PAGE; page++)
      items.push(...(await this.json<T[]>(`${path}?per_page=${PAGE}&page=${page}`)));
    return items;
  }

  /** Gives undefined if there is no such file, or it has expired. */
  async download(path: string): Promise<Uint8Array | undefined> {
    const response = await this.#send(path, "GET");
    if ([404, 410].includes(response.status)) return undefined;
    return new Uint8Array(await this.#require(response, `GET ${path}`).arrayBuffer());
  }

  #send(path: string, method: string, body?: object): Promise<Response> {
    const request = { method, headers: this.#headers, body: body && JSON.stringify(body) };
    return fetch(this.#root + path, { ...request, signal: AbortSignal.timeout(60_000) }).catch((error: unknown) => {
      throw new Failure(EXIT.couldNotRun, `${this.#root} cannot be reached. Run the job again.`, { cause: error });
    });
  }

  #require(response: Response, request: string): Response {
    if (response.ok) return response;
    const fix = response.status < 500 ? "Check the rights of the job's token." : "Run the job again.";
    cannotRun(`${this.#root} answers ${request} with HTTP ${response.status}. ${fix}`);
  }
}

/** Reads a variable that the pipeline must have. */
export function variable(name: string): string {
  const value = process.env[name];
  if (!value) cannotRun(`The pipeline has not set ${name}. docs/ci.md says what it holds.`);
  return value;
}
