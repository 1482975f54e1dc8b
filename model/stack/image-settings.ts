/** Finds the settings that name a stack's images. */
import { isRecord } from "../values/json.ts";
import type { Path } from "../values/problem.ts";
import { imagesIn, type StackConfig, type StackImage } from "./stack.ts";

export interface ImageSetting extends StackImage {
  path: Path;
  /** It is set if the setting holds only the tag, as in a Helm chart's values. */
  isTag?: true;
}

/** Gives each setting whose image a pod of `config`, or of one of its `copies`, would run. */
export function findImageSettings(config: StackConfig, copies: readonly StackConfig[] = []): ImageSetting[] {
  const running = new Map([config, ...copies].flatMap(imagesIn).map((image) => [image.written, image]));
  const find = (value: unknown, path: Path): ImageSetting[] => {
    const isImageKey = path[0] === "images" || /^(nodeI|i)mage$/.test(String(path.at(-1)));
    if (typeof value === "string") {
      const image = isImageKey ? running.get(value) : undefined;
      return image ? [{ ...image, path }] : [];
    }
    if (Array.isArray(value)) return value.flatMap((entry, index) => find(entry, [...path, index]));
    if (!isRecord(value)) return [];
    const chartImage = isImageKey && running.get(`${String(value.repository)}:${String(value.tag)}`);
    if (chartImage) return [{ ...chartImage, path: [...path, "tag"], isTag: true }];
    return Object.entries(value).flatMap(([key, inner]) => find(inner, [...path, key]));
  };
  const { systems, ownRules, ...settings } = config;
  const found = find(settings, []);
  // A chart's values repeat the default of `face:images`, which is the setting that counts then.
  const released = Object.values(config.images);
  return found.filter(({ isTag, written }) => !isTag || !released.includes(written));
}
