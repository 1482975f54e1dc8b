/** GitLab, from within a job of GitLab CI. A job's own token may not comment, so this needs an access token. */
import { Api, variable, type CodeHost } from "./api.ts";

const PREVIEW_JOB = "preview";
const REPORTS = "reports";

export function gitlab(): CodeHost {
  const token = variable("FACE_GITLAB_TOKEN");
  const api = new Api(variable("CI_API_V4_URL"), token);
  const project = `/projects/${variable("CI_PROJECT_ID")}`;

  async function downloadReport(iid: number, stack: string): Promise<string | undefined> {
    const request = await api.json<{ sha: string }>(`${project}/merge_requests/${iid}`);
    type Pipeline = { id: number; sha: string; ref: string };
    const pipelines = await api.list<Pipeline>(`${project}/merge_requests/${iid}/pipelines`);
    // A pipeline of the merged result has a commit of its own.
    const pipeline = pipelines.find(({ sha, ref }) => sha === request.sha || /\/(merge|train)$/.test(ref));
    const jobs = pipeline
      ? await api.list<{ id: number; name: string }>(`${project}/pipelines/${pipeline.id}/jobs`)
      : [];
    const job = jobs.find(({ name }) => name === PREVIEW_JOB);
    const file = job && (await api.download(`${project}/jobs/${job.id}/artifacts/${REPORTS}/${stack}.json`));
    return file && new TextDecoder().decode(file);
  }

  return {
    gitLogin: `facectl:${token}`,

    async putComment(marker, body) {
      const path = `${project}/merge_requests/${variable("CI_MERGE_REQUEST_IID")}/notes`;
      const user = await api.json<{ id: number }>("/user");
      const notes = await api.list<{ id: number; body: string; author: { id: number } }>(path);
      const earlier = notes.find((note) => note.author.id === user.id && note.body.startsWith(marker));
      if (earlier) await api.json(`${path}/${earlier.id}`, "PUT", { body });
      else await api.json(path, "POST", { body });
    },

    async findReview(commit, stack) {
      const requests = await api.list<{ iid: number; state: string }>(
        `${project}/repository/commits/${commit}/merge_requests`,
      );
      const merged = requests.find(({ state }) => state === "merged");
      return merged && { request: `!${merged.iid}`, report: await downloadReport(merged.iid, stack) };
    },

    async propose({ branch, title, body }) {
      const request = {
        source_branch: branch,
        target_branch: variable("CI_COMMIT_REF_NAME"),
        title,
        description: body,
      };
      return (await api.json<{ web_url: string }>(`${project}/merge_requests`, "POST", request)).web_url;
    },
  };
}
