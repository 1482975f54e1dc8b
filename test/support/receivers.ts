/**
 * Stand-ins on loopback for Slack's incoming webhooks, a Teams workflow and a receiver of CloudEvents. The first two
 * refuse what those services document that they refuse. The third uses the libraries of the two standards.
 */
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { HTTP } from "cloudevents";
import { Webhook } from "standardwebhooks";
import * as z from "zod";
import { addressOf, atEnd } from "../sandbox/fixtures.ts";

export const WEBHOOK_KEY = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;

const plainText = (most: number) =>
  z.strictObject({ type: z.literal("plain_text"), text: z.string().min(1).max(most), emoji: z.boolean() });

const slack = z.strictObject({
  text: z.string().min(1),
  mrkdwn: z.literal(false),
  blocks: z
    .array(
      z.union([
        z.strictObject({ type: z.literal("header"), text: plainText(150) }),
        z.strictObject({ type: z.literal("section"), text: plainText(3000) }),
      ]),
    )
    .max(50),
});

const textRun = z.strictObject({
  type: z.literal("TextRun"),
  text: z.string().min(1),
  weight: z.enum(["Default", "Lighter", "Bolder"]).optional(),
  color: z.enum(["Default", "Good", "Warning", "Attention"]).optional(),
});

const teams = z.strictObject({
  type: z.literal("message"),
  attachments: z.tuple([
    z.strictObject({
      contentType: z.literal("application/vnd.microsoft.card.adaptive"),
      contentUrl: z.null(),
      // A mention would need `msteams.entities`, and Markdown a TextBlock.
      content: z.strictObject({
        $schema: z.string(),
        type: z.literal("AdaptiveCard"),
        version: z.literal("1.2"),
        body: z.array(z.strictObject({ type: z.literal("RichTextBlock"), inlines: z.tuple([textRun]) })),
      }),
    }),
  ]),
});

/** Gives what a person would read or, for a webhook, the event. It throws if the service would refuse the request. */
export function receive(service: string, headers: Record<string, string>, body: string) {
  if (service === "webhook") {
    new Webhook(WEBHOOK_KEY).verify(body, headers);
    const [event] = [HTTP.toEvent({ headers, body })].flat();
    assert.ok((event as unknown as { validate(): boolean }).validate());
    return JSON.parse(JSON.stringify(event));
  }
  assert.equal(headers["content-type"], "application/json");
  if (service === "teams") {
    assert.ok(Buffer.byteLength(body) <= 28_000, "Teams takes 28 KB");
    return teams.parse(JSON.parse(body)).attachments[0].content.body.map(({ inlines }) => inlines[0].text);
  }
  const message = slack.parse(JSON.parse(body));
  const lines = message.blocks.map((block) => block.text.text);
  for (const line of [message.text, ...lines]) assert.doesNotMatch(line, /[<>]|&(?!amp;|lt;|gt;)/);
  return lines.map((line) => line.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&"));
}

/** The first step of a URL's path names the service. The steps `/slow`, `/down` and `/moved` make it misbehave. */
export async function startReceivers() {
  const received: { path: string; message: ReturnType<typeof receive> }[] = [];
  const server = createServer(async (request, response) => {
    const path = request.url!;
    const body = await text(request);
    if (path.includes("/slow")) return;
    if (path.includes("/down")) return response.writeHead(503).end();
    if (path.includes("/moved")) return response.writeHead(307, { location: "/slack/elsewhere" }).end();
    try {
      assert.equal(request.method, "POST");
      received.push({ path, message: receive(path.split("/")[1]!, request.headers as never, body) });
      response.writeHead(path.startsWith("/teams") ? 202 : 200).end();
    } catch (error) {
      response.writeHead(400).end(String(error));
    }
  });
  atEnd(() => server.closeAllConnections());
  return { url: `http://${await addressOf(server)}`, received };
}
