/** What the images of every system are made from. */
import { realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { run } from "../tools/programs.mjs";
import type { Files, Layer } from "./layer.ts";

export const STAND_INS = join(import.meta.dirname, "..", "stand-ins");
export const PATH = "PATH=/usr/local/bin:/usr/bin:/bin";

/** containerd unpacks a layer once for each distinct stack beneath it, so `node`, the large one, goes first. */
export interface BaseLayers {
  node: Layer;
  shell: Layer;
}

/** A program in /usr/local/bin, with the libraries it loads: its own in /usr/local/lib, the system's where they were. */
export async function programFiles(program: string): Promise<Files> {
  const copy = await realpath(program);
  const ldd = (file: string): Promise<string> => run("ldd", [file], { env: { PATH: process.env.PATH } });
  const linked = await ldd(copy).catch(() => ""); // it fails on a truly static program
  // ldd says this of a program that needs the loader alone, and then does not name the loader.
  const listing = linked.includes("statically linked") ? await ldd("/bin/sh") : linked;
  const libraries = [...listing.matchAll(/^\s*(?:\S+ => )?(\/.*) \(0x/gm)].map(([, file = ""]) => {
    const isOwn = file.startsWith(`${dirname(copy)}/`);
    return [isOwn ? `/usr/local/lib/${basename(file)}` : file, { copy: file }] as const;
  });
  return { [`/usr/local/bin/${basename(program)}`]: { copy }, ...Object.fromEntries(libraries) };
}
