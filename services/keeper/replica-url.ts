/** Reads a replica's `url` as Litestream does. */
import { posix } from "node:path";

/** The hosts of providers that Litestream knows, which have the bucket in front and may have a region. */
const PROVIDER_HOSTS = [
  /^(.+)\.s3(?:\.([^.]+))?\.amazonaws\.com$/,
  /^(?:(.+)\.)?([^.]+)\.digitaloceanspaces\.com$/,
  /^(?:(.+)\.)?s3\.([^.]+)\.backblazeb2\.com$/,
  /^(?:(.+)\.)?s3\.filebase\.com$/,
  /^(?:(.+)\.)?s3\.([^.]+)\.scw\.cloud$/,
];

/** A part that the url lacks is empty. The endpoint is left out, since the keeper sets that. */
export function parseReplicaUrl(text: string): { bucket: string; path: string; region: string } {
  const url = URL.parse(text);
  // The url is not quoted, since it may hold a password.
  if (url?.protocol !== "s3:")
    throw new Error("The replica's url in the image's Litestream config is not s3://bucket/path. Check the image.");
  const [, bucket = "", region = ""] = splitHost(url.host);
  const path = posix.normalize(`/${decodeURIComponent(url.pathname)}`).replace(/^\/|\/$/g, "");
  return { bucket, path, region: (url.searchParams.get("region") ?? "") || region };
}

/** Gives a match, whose groups are the bucket and the region. */
function splitHost(host: string): readonly (string | undefined)[] {
  if (host.includes(":") && !host.includes(".com")) return /^([^.]+)\./.exec(host) ?? [];
  return PROVIDER_HOSTS.map((pattern) => pattern.exec(host)).find(Boolean) ?? [host, host];
}
