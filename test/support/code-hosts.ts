/** A stand-in on loopback for the parts of GitHub's and GitLab's REST APIs that facectl uses, written from their manuals. */
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { strToU8, zipSync } from "fflate";
import { addressOf } from "../sandbox/fixtures.ts";

export const TOKEN = "a-token-of-the-stand-in";
export const REPOSITORY = "acme/face";

/** A pull request or a merge request. Its number also serves as the id of its run, its pipeline and its job. */
export interface Request {
  number: number;
  head: string;
  title?: string;
  body?: string;
  /** The commit that it became. */
  merged?: string;
  /** The files that its preview has saved, by name. */
  reports: Record<string, string>;
  comments: { id: number; body: string; isOurs: boolean }[];
}

type Handler = (match: string[], body, query: URLSearchParams) => unknown;

export class CodeHostStandIn {
  readonly requests: Request[] = [];
  url = "";
  #downloads = "";

  open(head: string, more: Partial<Request> = {}) {
    const request: Request = { number: this.requests.length + 1, head, reports: {}, comments: [], ...more };
    this.requests.push(request);
    return request;
  }

  /** Downloads come from a second server, which refuses a token as a signed URL's store does. */
  async start() {
    this.url = `http://${await addressOf(createServer((request, response) => void this.#serve(request, response)))}`;
    const store = createServer(({ url, headers }, response) => {
      const [, number, file] = url!.split("/");
      const content = this.#find(number).reports[file!.replace(".zip", ".json")]!;
      if (headers.authorization) return response.writeHead(400).end();
      response.end(file!.endsWith(".zip") ? zipSync({ [file!.replace(".zip", ".json")]: strToU8(content) }) : content);
    });
    this.#downloads = `http://${await addressOf(store)}`;
    return this;
  }

  /** The variables of a job on each host. */
  envOf(host: "github" | "gitlab", request?: Request): Record<string, string> {
    return host === "github"
      ? {
          GITHUB_ACTIONS: "true",
          GITHUB_API_URL: this.url,
          GITHUB_REPOSITORY: REPOSITORY,
          GITHUB_TOKEN: TOKEN,
          GITHUB_REF: `refs/pull/${request?.number}/merge`,
          GITHUB_REF_NAME: "main",
        }
      : {
          GITLAB_CI: "true",
          CI_API_V4_URL: `${this.url}/api/v4`,
          CI_PROJECT_ID: "7",
          FACE_GITLAB_TOKEN: TOKEN,
          CI_MERGE_REQUEST_IID: String(request?.number),
          CI_COMMIT_REF_NAME: "main",
        };
  }

  #find = (number: unknown) => this.requests.find((request) => request.number === Number(number))!;
  #mergedAs = (commit?: string) => this.requests.filter(({ merged }) => merged === commit);

  #comment(number: unknown, body: string, most: number) {
    if (body.length > most) throw new RangeError("The body is too long");
    const comment = { id: 1000 + this.requests.flatMap(({ comments }) => comments).length, body, isOurs: true };
    this.#find(number).comments.push(comment);
    return comment;
  }

  #edit(id: unknown, body: string) {
    const comment = this.requests.flatMap(({ comments }) => comments).find((one) => one.id === Number(id))!;
    if (!comment.isOurs) throw new RangeError("That is someone else's comment");
    return Object.assign(comment, { body });
  }

  #propose(head?: string, base?: string, title?: string, body?: string) {
    if (!head || base !== "main" || !title) throw new RangeError("A field is missing");
    const { number } = this.open(head, { title, body });
    return { html_url: `${this.url}/pull/${number}`, web_url: `${this.url}/-/merge_requests/${number}` };
  }

  readonly #routes: Record<string, Handler> = {
    "GET /repos/acme/face/issues/(\\d+)/comments": ([number]) =>
      this.#find(number).comments.map(({ id, body, isOurs }) => ({
        id,
        body,
        user: { login: isOurs ? "github-actions[bot]" : "ada" },
      })),
    "POST /repos/acme/face/issues/(\\d+)/comments": ([number], { body }) => this.#comment(number, body, 65_536),
    "PATCH /repos/acme/face/issues/comments/(\\d+)": ([id], { body }) => this.#edit(id, body),
    "GET /repos/acme/face/commits/(\\w+)/pulls": ([commit]) =>
      this.#mergedAs(commit).map(({ number, head }) => ({ number, merged_at: new Date(), head: { sha: head } })),
    "GET /repos/acme/face/actions/workflows/pull-request.yml/runs": (_match, _body, query) => ({
      workflow_runs: this.requests.flatMap(({ number, head }) =>
        head === query.get("head_sha") ? { id: number } : [],
      ),
    }),
    "GET /repos/acme/face/actions/runs/(\\d+)/artifacts": ([number], _body, query) => ({
      artifacts: Object.keys(this.#find(number).reports).flatMap((file, index) =>
        `report-${file}` === `${query.get("name")}.json` ? { id: Number(number) * 1000 + index } : [],
      ),
    }),
    "GET /repos/acme/face/actions/artifacts/(\\d+)(\\d{3})/zip": ([number, index]) =>
      new URL(
        `${this.#downloads}/${number}/${Object.keys(this.#find(number).reports)[Number(index)]!.replace(".json", ".zip")}`,
      ),
    "POST /repos/acme/face/pulls": (_match, { head, base, title, body }) => this.#propose(head, base, title, body),
    // Only the stand-ins for upload-artifact and download-artifact use these two.
    "POST /reports/(\\d+)": ([number], files) => Object.assign(this.#find(number).reports, files),
    "GET /reports/(\\d+)": ([number]) => this.#find(number).reports,

    "GET /api/v4/user": () => ({ id: 1 }),
    "GET /api/v4/projects/7/merge_requests/(\\d+)": ([number]) => ({ sha: this.#find(number).head }),
    "GET /api/v4/projects/7/merge_requests/(\\d+)/notes": ([number]) =>
      this.#find(number).comments.map(({ id, body, isOurs }) => ({ id, body, author: { id: isOurs ? 1 : 2 } })),
    "POST /api/v4/projects/7/merge_requests/(\\d+)/notes": ([number], { body }) =>
      this.#comment(number, body, 1_000_000),
    "PUT /api/v4/projects/7/merge_requests/\\d+/notes/(\\d+)": ([id], { body }) => this.#edit(id, body),
    "GET /api/v4/projects/7/repository/commits/(\\w+)/merge_requests": ([commit]) =>
      this.#mergedAs(commit).map(({ number }) => ({ iid: number, state: "merged" })),
    "GET /api/v4/projects/7/merge_requests/(\\d+)/pipelines": ([number]) => [
      { id: Number(number), sha: this.#find(number).head, ref: `refs/merge-requests/${number}/head` },
    ],
    "GET /api/v4/projects/7/pipelines/(\\d+)/jobs": ([number]) => [
      { id: 0, name: "check" },
      { id: Number(number), name: "preview" },
    ],
    "GET /api/v4/projects/7/jobs/(\\d+)/artifacts/reports/([\\w.-]+)": ([number, file]) =>
      file! in this.#find(number).reports ? new URL(`${this.#downloads}/${number}/${file}`) : undefined,
    "POST /api/v4/projects/7/merge_requests": (_match, body) =>
      this.#propose(body.source_branch, body.target_branch, body.title, body.description),
  };

  async #serve(request: IncomingMessage, response: ServerResponse) {
    const { pathname, searchParams: query } = new URL(request.url!, this.url);
    const body = JSON.parse((await text(request)) || "{}");
    if (request.headers.authorization !== `Bearer ${TOKEN}` || !request.headers["user-agent"])
      return response.writeHead(401).end();
    try {
      const answers = Object.entries(this.#routes).flatMap(([route, handle]) => {
        const match = RegExp(`^${route}$`).exec(`${request.method} ${pathname}`);
        return match ? [handle(match.slice(1), body, query)] : [];
      });
      const [answer] = answers;
      if (answer === undefined) return response.writeHead(404).end();
      if (answer instanceof URL) return response.writeHead(302, { location: answer.href }).end();
      const size = Math.min(100, Number(query.get("per_page") ?? 20));
      const start = (Number(query.get("page") ?? 1) - 1) * size;
      response.end(JSON.stringify(Array.isArray(answer) ? answer.slice(start, start + size) : answer));
    } catch (error) {
      response.writeHead(error instanceof RangeError ? 422 : 404).end();
    }
  }
}
