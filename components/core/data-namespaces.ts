/** Remembers in the state which namespaces hold data, since a program that has left one no longer names it. */
import * as pulumi from "@pulumi/pulumi";
import { describeAbandoned } from "../../model/plan/abandonment.ts";
import { atTheEnd } from "./finish.ts";
import { refusal } from "./refusal.ts";
import type { Owner } from "./register.ts";

/** The names that have hooks so far. A hook needs a unique name, and two components may share theirs. */
const hookNames: string[] = [];

/** The namespaces of one cluster's installations, and what those installations agree to give up. */
export class DataNamespaces {
  /** Whether each namespace holds data. */
  readonly #namespaces = new Map<string, boolean>();
  /** Whether this run has needed each entry of `face:abandon`. */
  readonly #entries = new Map<string, boolean>();

  constructor(owner: Owner) {
    // A removed installation shows only at the end of the program. The engine has deleted nothing by then.
    atTheEnd(() => {
      const withData = [...this.#namespaces].flatMap(([namespace, holdsData]) => (holdsData ? namespace : []));
      const stash = this.#remember(owner, withData, (namespace) => this.#namespaces.has(namespace));
      stash.urn.apply(() => this.#warnOfUnused());
    });
  }

  /** Takes an installation's `face:abandon`, and gives a test of whether that names a resource. */
  acknowledge(entries: readonly string[]): (resource: string) => boolean {
    for (const entry of entries) this.#entries.set(entry, this.#entries.get(entry) ?? false);
    return (resource) => entries.includes(resource) && this.#use(resource);
  }

  /** Fails the run if the installation `owner` had its data in another namespace. Wait for it before any change. */
  claim(owner: Owner, namespace: string, holdsData: boolean): pulumi.Stash {
    this.#namespaces.set(namespace, holdsData);
    return this.#remember(owner, holdsData ? [namespace] : [], (earlier) => earlier === namespace);
  }

  #use(entry: string): boolean {
    if (this.#entries.has(entry)) this.#entries.set(entry, true);
    return this.#entries.has(entry);
  }

  #remember({ parent, name }: Owner, namespaces: string[], isKept: (namespace: string) => boolean): pulumi.Stash {
    // A hook is the one place where the engine shows a program what it registered the last time.
    const check = ({ oldInputs }: pulumi.ResourceHookArgs): void => {
      const reasons = (oldInputs?.input as string[])
        .flatMap((namespace) => (isKept(namespace) ? [] : `Namespace/${namespace}`))
        .filter((resource) => !this.#use(resource))
        .map((resource) => describeAbandoned({ resource, loses: ["all the keys and data that the stack has there"] }));
      if (reasons.length > 0) throw refusal(reasons.join("\n"));
    };
    // Pulumi's mocks have neither an earlier state nor hooks.
    const hasHooks = "registerResourceHook" in (pulumi.runtime.getMonitor() ?? {});
    const hookName = `${name}/homes-${hookNames.filter((earlier) => earlier === name).length}`;
    hookNames.push(name);
    const hook = hasHooks && new pulumi.ResourceHook(hookName, check, { onDryRun: true });
    const options = { parent, protect: false, hooks: hook ? { beforeUpdate: [hook] } : undefined };
    return new pulumi.Stash(`${name}/homes`, { input: namespaces.sort() }, options);
  }

  async #warnOfUnused(): Promise<void> {
    const unused = [...this.#entries].flatMap(([entry, isUsed]) => (isUsed ? [] : entry));
    if (unused.length === 0) return;
    await pulumi.log.warn(
      `face:abandon: this update gives up nothing of ${unused.join(", ")}. Remove that, or it lets a later mistake through.`,
    );
  }
}
