/** The request that carries a message to each service. No text in it is read as markup, so it can mention nobody. */
import { createHmac } from "node:crypto";
import type { Message } from "./message.ts";
import type { Service } from "./settings.ts";

export interface Receiver {
  service: Service;
  url: string;
  /** The key that signs a CloudEvent, as base64 text that may begin with `whsec_`. */
  key?: string;
}

export interface Payload {
  headers: Record<string, string>;
  body: string;
}

interface Delivery {
  id: string;
  time: Date;
}

const JSON_TYPE = { "content-type": "application/json" };

/** Slack takes 150 characters in a header, 3,000 in a section and 50 blocks. Teams takes 28 KB in all. */
const TITLE_CHARACTERS = 150;
const LINE_CHARACTERS = 600;
const BODY_BYTES = 12_000;
const MOST_LINES = 45;

/** Standard Webhooks asks for a key of at least this length. */
const KEY_BYTES = 24;

export function buildPayload({ service, key = "" }: Receiver, message: Message, delivery: Delivery): Payload {
  if (service === "webhook") return buildCloudEvent(message, key, delivery);
  return { headers: JSON_TYPE, body: JSON.stringify(service === "slack" ? forSlack(message) : forTeams(message)) };
}

function forSlack({ title, lines }: Message): object {
  const escape = (text: string): string =>
    text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const plain = (text: string): object => ({ type: "plain_text", text, emoji: false });
  const heading = cut(escape(title), TITLE_CHARACTERS);
  return {
    // This is what a phone's notification shows.
    text: heading,
    mrkdwn: false,
    blocks: [
      { type: "header", text: plain(heading) },
      ...fitting(lines).map((line) => ({ type: "section", text: plain(escape(line)) })),
    ],
  };
}

/** Teams reads Markdown in a TextBlock, but not in a TextRun. */
function forTeams({ ok, title, lines }: Message): object {
  const block = (run: object): object => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", ...run }] });
  const heading = { text: cut(title, TITLE_CHARACTERS), weight: "Bolder", color: ok ? "Good" : "Attention" };
  const content = {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.2",
    body: [block(heading), ...fitting(lines).map((text) => block({ text }))],
  };
  const attachment = { contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content };
  return { type: "message", attachments: [attachment] };
}

/** A CloudEvent in structured mode, signed as Standard Webhooks specifies. */
function buildCloudEvent({ type, subject, data }: Message, key: string, { id, time }: Delivery): Payload {
  const secret = Buffer.from(key.trim().replace(/^whsec_/, ""), "base64");
  if (secret.length < KEY_BYTES) throw new Error("its key is too short. Make one with: openssl rand -base64 32");
  const body = JSON.stringify({
    specversion: "1.0",
    id,
    source: "urn:face-infra",
    type: `org.runink.face.${type}`,
    subject,
    time: time.toISOString(),
    datacontenttype: "application/json",
    data,
  });
  const timestamp = String(Math.floor(time.getTime() / 1000));
  const signature = createHmac("sha256", secret).update(`${id}.${timestamp}.${body}`).digest("base64");
  const signed = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
  return { headers: { "content-type": "application/cloudevents+json; charset=utf-8", ...signed }, body };
}

function fitting(lines: readonly string[]): string[] {
  let bytes = 0;
  const shown = lines
    .slice(0, MOST_LINES)
    .map((line) => cut(line, LINE_CHARACTERS))
    .filter((line) => (bytes += Buffer.byteLength(JSON.stringify(line))) <= BODY_BYTES);
  return shown.length < lines.length ? [...shown, `… and ${lines.length - shown.length} more`] : shown;
}

/** It leaves neither half of a character nor half of an escape at the end. */
function cut(text: string, characters: number): string {
  if (text.length <= characters) return text;
  return `${text.slice(0, characters - 1).replace(/&\w{0,3}$|[\ud800-\udbff]$/, "")}…`;
}
