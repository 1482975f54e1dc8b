/** Reads a command's coloured output from standard input, and prints it as an SVG. Its argument is the command. */
import { text } from "node:stream/consumers";

const COLOURS: Record<string, string | undefined> = { 31: "#ff7b72", 32: "#7ee787", 33: "#e3b341" };
const CHARACTER = { width: 8.4, height: 20 };
const MARGIN = 16;
const ESCAPE = "\u001b[";

function escapeXml(plain: string): string {
  return plain.replace(/[<&>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function spansOf(line: string): string {
  const [first = "", ...styled] = line.split(ESCAPE);
  const spans = styled.map((part) => {
    const [, code = "", content = ""] = /^([\d;]*)m(.*)/.exec(part) ?? [];
    const colour = COLOURS[code];
    return colour ? `<tspan fill="${colour}">${escapeXml(content)}</tspan>` : escapeXml(content);
  });
  return escapeXml(first) + spans.join("");
}

const lines = [`$ ${process.argv[2] ?? ""}`, ...(await text(process.stdin)).trimEnd().split(/\r?\n/)];
const width = 100 * CHARACTER.width + 2 * MARGIN;
const height = lines.length * CHARACTER.height + 2 * MARGIN;
const rows = lines.map(
  (line, index) =>
    `<text x="${MARGIN}" y="${MARGIN + (index + 0.75) * CHARACTER.height}" xml:space="preserve">${spansOf(line)}</text>`,
);
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="monospace" font-size="14" fill="#e6edf3">
<rect width="100%" height="100%" rx="6" fill="#0d1117"/>
${rows.join("\n")}
</svg>`);
