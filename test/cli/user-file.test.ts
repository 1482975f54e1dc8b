import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { parse, stringify } from "yaml";
import { UserFile } from "../../cli/project/user-file.ts";
import { editsBetween, keysOfSetting, withEdits, type Edit } from "../../model/stack/edit.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command } from "../support/command.ts";
import { SEEDED } from "../support/plans.ts";

const TEXT = "config:\n  face:images:\n    backend: old\n";
const IMAGE = { keys: ["config", "face:images", "backend"], set: "new" };

function fileWith(content: string | Buffer = TEXT) {
  const folder = folderWith();
  const path = join(folder, "Pulumi.dev.yaml");
  fs.writeFileSync(path, content);
  return { folder, path, read: () => fs.readFileSync(path, "utf8") };
}

function edit(path: string, edits: (text: string) => Edit[] = () => [IMAGE]) {
  const file = new UserFile(path);
  file.edit(edits(file.text));
  file.save();
  return file;
}

describe("editing a user's file", () => {
  it("turns any settings into any others, and keeps the lines of those that stay", async () => {
    const leaf = fc.constantFrom<unknown>(2, true, "012", "a: b # c", "", [], {}, [{ name: "A", value: "1" }, "b"]);
    const sectionOf = (value) => fc.dictionary(fc.constantFrom("a", "b", "c"), value, { noNullPrototype: true });
    const settings = sectionOf(fc.oneof(leaf, sectionOf(fc.oneof(leaf, sectionOf(leaf)))));
    const style = fc.constantFrom("block", "flow");
    const property = fc.property(
      settings,
      settings,
      style,
      fc.constantFrom("\n", "\r\n"),
      (from, to, collectionStyle, lineBreak) => {
        const [before, after] = [from, to].map((settings) => JSON.parse(JSON.stringify({ kept: "1.10", ...settings })));
        const lines = Object.entries(JSON.parse(JSON.stringify(from))).map(([key, value]) =>
          collectionStyle === "flow" ? `${key}: ${JSON.stringify(value)} # ${key}\n` : stringify({ [key]: value }),
        );
        const body = lines
          .map((line) => `face:${line}`)
          .join("")
          .replace(/^(?=.)/gm, "  ");
        const [head, tail] = ["config:\n  face:kept:   '1.10' # why\n", "# the end\nother: 007\n"].map((text) =>
          text.replaceAll("\n", lineBreak),
        );
        const text = head + body.replaceAll("\n", lineBreak) + tail;
        const edited = withEdits(text, editsBetween(text, before, after));
        assert.ok(edited.startsWith(head!) && edited.endsWith(tail!), edited);
        assert.deepEqual(
          Object.fromEntries(Object.entries(parse(edited).config).map(([key, value]) => [key.slice(5), value])),
          after,
        );
      },
    );
    await fc.assert(property, { ...SEEDED, numRuns: 300 });
  });

  it("changes no other byte, however the file is laid out and encoded", async () => {
    const bystanders = ["012345678901", "1.10", "1e3", "yes", "~", "'a''b'", "[a,  b ,]", "&n 0x1F", "!!str 1", "é🙂"];
    const layout = fc.record({
      quote: fc.constantFrom("", '"', "'"),
      lineBreak: fc.constantFrom("\n", "\r\n", "\r"),
      indent: fc.constantFrom(" ", "  ", "    "),
      start: fc.constantFrom("", "---\n", "# 🙂 old\n\n"),
      end: fc.constantFrom("", "\n", "\n\n# the end", "\n...\n"),
      comment: fc.constantFrom("", "  # was: old, - ca"),
      prefix: fc.constantFrom("face:", "", "face:config:"),
      isFlow: fc.boolean(),
      others: fc.tuple(fc.subarray(["a", "b"]), fc.subarray(["y", "z"])),
      values: fc.array(fc.constantFrom(...bystanders), { maxLength: 4 }),
      encoding: fc.constantFrom("utf8", "utf8 with a mark", "utf16le", "utf16be"),
    });
    const { path } = fileWith();
    const property = fc.property(layout, (drawn) => {
      const { quote, indent, comment, prefix, isFlow, others, encoding } = drawn;
      const write = (isEdited: boolean) => {
        const images = ["frontend: old", `backend:   ${quote}${isEdited ? "new" : "old"}${quote}`];
        const listed = [...others[0], ...(isEdited ? [] : [`${quote}ca${quote}`]), ...others[1]];
        const lines = [
          `${prefix}images:${isFlow ? ` { ${images.join(" , ")} }` : ""}${comment}`,
          ...(isFlow ? [] : images.map((line) => indent + line)),
          `${prefix}existingSecrets:${isFlow || listed.length === 0 ? ` [${listed.join(", ")}]` : ""}${comment}`,
          ...(isFlow ? [] : listed.map((name) => `${indent}- ${name}`)),
          ...drawn.values.map((value, index) => `other:x${index}:   ${value}${comment}`),
          ...(isEdited ? ["face:key:", `${indent}secure: "v1:a/b=="`] : []),
        ];
        const body = `config:\n${lines.map((line) => indent + line).join("\n")}`;
        const text = `${drawn.start}${body}${isEdited ? '\nencryptionsalt: "v1:c"' : ""}${drawn.end}`;
        const marked = (encoding === "utf8" ? "" : "\ufeff") + text.replaceAll("\n", drawn.lineBreak);
        const bytes = Buffer.from(marked, encoding.startsWith("utf8") ? "utf8" : "utf16le");
        return encoding === "utf16be" ? bytes.swap16() : bytes;
      };
      fs.writeFileSync(path, write(false));
      const file = new UserFile(path);
      file.edit([
        { keys: keysOfSetting(file.text, "images", "backend"), set: "new" },
        { keys: keysOfSetting(file.text, "existingSecrets"), remove: "ca" },
        { keys: keysOfSetting(file.text, "key", "secure"), set: "v1:a/b==" },
        { keys: ["encryptionsalt"], set: "v1:c" },
      ]);
      assert.equal(file.bytes.toString("latin1"), write(true).toString("latin1"));
    });
    await fc.assert(property, SEEDED);
  });

  const remove = { keys: ["a"], remove: "ca" };
  const add = { keys: ["b", "c"], set: "1" };
  for (const [before, change, after] of [
    ["a:\n- ca # ours\n- x\n", remove, "a:\n# ours\n- x\n"],
    ["a: # why: x\n  # or: y\n  - ca", remove, "a: [] # why: x\n  # or: y"],
    ["a: [\n  x,\n  ca,\n]\n", remove, "a: [\n  x,\n]\n"],
    ["a: [x]\n", remove, "a: [x]\n"],
    ["a: |+\n  x\n\n", add, 'a: |+\n  x\n\nb:\n  c: "1"\n'],
    ['{\n\t"a": 1.10\n}', add, '{\n\t"a": 1.10,\n\t"b": { "c": "1" }\n}'],
    ["a: &a { d: 01 }\nb:\n  <<: *a\n", add, 'a: &a { d: 01 }\nb:\n  <<: *a\n  c: "1"\n'],
  ] as const) {
    it(`makes ${JSON.stringify(after)} of ${JSON.stringify(before)}`, () => {
      assert.equal(withEdits(before, [change]), after);
    });
  }

  for (const [config, message] of [
    ["face:images: { backend: &a old }", /:3:30: face:images.backend: it is an alias or has an anchor.* Write/],
    ["face:images: { backend: *b }", /:3:27: face:images.backend: it is an alias/],
    ["face:images: *c", /:3:16: face:images.backend: it is an alias/],
    ["<<: { face:images: *c }", /:3:3: face:images.backend: it cannot be edited without changing something else/],
    ['face:images: { backend: "o\\x6cd" }', /:3:27: .* Write it and its section out/],
  ] as const) {
    it(`refuses ${config}`, () => {
      const text = `x: [&b old, &c { backend: old, frontend: old }]\nconfig:\n  ${config}\n`;
      const { path, read } = fileWith(text);
      assert.throws(() => edit(path), message);
      assert.equal(read(), text);
    });
  }

  it("keeps a symbolic link, the mode and the owner, and can take the edit back", () => {
    const { folder, path, read } = fileWith();
    const link = join(folderWith(), "Pulumi.dev.yaml");
    fs.symlinkSync(path, link);
    fs.chmodSync(path, 0o666);
    if (process.getuid?.() === 0) fs.chownSync(path, 1234, 5678);
    const about = () => [fs.readlinkSync(link), ...["mode", "uid", "gid"].map((key) => fs.statSync(path)[key])];
    const before = about();
    const file = edit(link);
    assert.deepEqual([read(), about()], [TEXT.replace("old", "new"), before]);
    file.restore();
    assert.deepEqual([read(), about(), fs.readdirSync(folder)], [TEXT, before, ["Pulumi.dev.yaml"]]);
  });

  it("refuses to part hard links", () => {
    const { folder, path, read } = fileWith();
    fs.linkSync(path, join(folder, "other"));
    assert.throws(() => edit(path), /Pulumi.dev.yaml is unchanged: it has 2 hard links.* symbolic links/);
    assert.deepEqual([read(), fs.statSync(path).nlink], [TEXT, 2]);
  });

  it("never writes over what someone else has written meanwhile", () => {
    const { path, read } = fileWith();
    const file = edit(path);
    fs.writeFileSync(path, "theirs");
    assert.throws(() => file.save(), /has changed since it was checked/);
    file.restore();
    assert.equal(read(), "theirs");
  });

  it("leaves the file whole when the write breaks off", async () => {
    const text = `${TEXT}#${" ".repeat(10_000)}\n`;
    const { folder, path, read } = fileWith(text);
    const script = `import { replaceFile } from "${import.meta.resolve("../../cli/project/user-file.ts")}";
      replaceFile(process.argv[1], "x".repeat(10_000));`;
    const limited = [
      "-c",
      'ulimit -f 4 && exec "$@"',
      "sh",
      process.execPath,
      "--input-type=module",
      "-e",
      script,
      path,
    ];
    assert.match(
      (await command("sh", limited, { env: { NODE_DISABLE_COMPILE_CACHE: "1" } })).output,
      /is unchanged: .*EFBIG/,
    );
    assert.deepEqual([read(), fs.readdirSync(folder)], [text, ["Pulumi.dev.yaml"]]);
  });
});
