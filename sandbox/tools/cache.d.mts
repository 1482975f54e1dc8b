/**
 * The folder that the user's cache holds for these JSON `inputs`. If there is none, `fill` must create it.
 * An entry appears whole or not at all, even when processes race for it or are killed.
 */
export function cached(name: string, inputs: unknown, fill: (folder: string) => Promise<void>): Promise<string>;

/** The `bin` folder of a cached conda-forge environment. Needs micromamba only the first time. */
export function ensureCondaPackages(name: string, packages: readonly string[]): Promise<string>;

/** The folder that holds conda-forge's `node` 24 and its `npm`. */
export function ensureNode24(): Promise<string>;
