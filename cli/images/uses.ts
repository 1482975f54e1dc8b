/** The images that some stacks can run, each with the place where it is set. */
import type { FaceConfig } from "../../model/face/config.ts";
import { copyOf } from "../../model/face/rehearsal/settings.ts";
import { findImageSettings, type ImageSetting } from "../../model/stack/image-settings.ts";
import { releaseOf, type StackConfig } from "../../model/stack/stack.ts";
import { formatPath } from "../../model/values/problem.ts";
import type { CommonOptions } from "../cluster/session.ts";
import { loadStacks, requireValid, type ValidStack } from "../project/stacks.ts";

export interface ImagesOptions extends CommonOptions {
  /** Whether to ask the registry that an image names, even if the stack pulls it from a mirror. */
  upstream?: boolean;
}

export interface ImageUse extends ImageSetting {
  stack: ValidStack;
}

/** With no names, it takes every stack that someone has begun to fill in. */
export async function findImageUses(directory: string, names: readonly string[]): Promise<ImageUse[]> {
  const chosen = (await loadStacks(directory, names)).map(requireValid);
  return chosen.flatMap((stack) =>
    findImageSettings(stack.config, rehearsalsOf(stack.config)).map((setting) => ({ ...setting, stack })),
  );
}

/** A rehearsal's copy has a bundled store, which the stack itself may not have. */
function rehearsalsOf(config: StackConfig): StackConfig[] {
  if (!("backup" in config)) return [];
  const copy = copyOf(config as StackConfig & FaceConfig, releaseOf(config));
  return [{ ...copy, images: config.images }];
}

/** Gives a setting's name without its prefix, as in `images.backend` or `checks[0].image`. */
export function settingOf({ path }: ImageUse): string {
  return formatPath(path).replace(/^face:/, "");
}

export function askedFor({ written, pulled }: ImageUse, { upstream }: ImagesOptions): string {
  return upstream ? written : pulled;
}

/** Shortens each digest in `text`, unless the table is wide. */
export function showImage(text: string, { wide }: ImagesOptions): string {
  return wide ? text : text.replace(/(@sha256:\w{12})\w+/g, "$1…");
}
