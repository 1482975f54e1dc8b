/** GitHub, from within a job of GitHub Actions. */
import { strFromU8, unzipSync } from "fflate";
import { cannotRun } from "../output/failure.ts";
import { Api, variable, type CodeHost } from "./api.ts";

const WORKFLOW = "pull-request.yml";
const OWN_LOGIN = "github-actions[bot]";

export function github(): CodeHost {
  const token = variable("GITHUB_TOKEN");
  const api = new Api(`${variable("GITHUB_API_URL")}/repos/${variable("GITHUB_REPOSITORY")}`, token);

  async function downloadReport(head: string, stack: string): Promise<string | undefined> {
    type Listed<Key extends string> = Record<Key, { id: number }[]>;
    const runs = await api.json<Listed<"workflow_runs">>(
      `/actions/workflows/${WORKFLOW}/runs?head_sha=${head}&per_page=1`,
    );
    const [run] = runs.workflow_runs;
    if (!run) return undefined;
    const { artifacts } = await api.json<Listed<"artifacts">>(`/actions/runs/${run.id}/artifacts?name=report-${stack}`);
    const archive = artifacts[0] && (await api.download(`/actions/artifacts/${artifacts[0].id}/zip`));
    const file = archive && unzipSync(archive)[`${stack}.json`];
    return file && strFromU8(file);
  }

  return {
    gitLogin: `x-access-token:${token}`,

    async putComment(marker, body) {
      const [, number] = /^refs\/pull\/(\d+)\//.exec(variable("GITHUB_REF")) ?? [];
      if (!number) cannotRun("This run is not for a pull request.");
      const comments = await api.list<{ id: number; body: string; user: { login: string } | null }>(
        `/issues/${number}/comments`,
      );
      const earlier = comments.find((comment) => comment.user?.login === OWN_LOGIN && comment.body.startsWith(marker));
      if (earlier) await api.json(`/issues/comments/${earlier.id}`, "PATCH", { body });
      else await api.json(`/issues/${number}/comments`, "POST", { body });
    },

    async findReview(commit, stack) {
      const pulls = await api.list<{ number: number; merged_at: string | null; head: { sha: string } }>(
        `/commits/${commit}/pulls`,
      );
      const merged = pulls.find((pull) => pull.merged_at);
      return merged && { request: `#${merged.number}`, report: await downloadReport(merged.head.sha, stack) };
    },

    async propose({ branch, title, body }) {
      const pull = { head: branch, base: variable("GITHUB_REF_NAME"), title, body };
      return (await api.json<{ html_url: string }>("/pulls", "POST", pull)).html_url;
    },
  };
}
