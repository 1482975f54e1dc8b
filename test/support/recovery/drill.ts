/**
 * The recovery drill: it plays a user who runs the real restore commands, and after each step holds the data against
 * the four promises of docs/restoring.md. The cluster is in memory or is the sandbox.
 */
import assert from "node:assert/strict";
import { choose, readInstallation } from "../../../cli/backup/choose.ts";
import {
  runRestoreSteps,
  readRestoreRecord,
  resolveAsked,
  resume,
  type Asked,
  type RestoreResult,
  type RestoreSteps,
} from "../../../cli/deploy/restore-flow.ts";
import { findCheckpoint } from "../../../model/face/backup/choice.ts";
import type { RestoreRecord } from "../../../model/face/backup/restore-record.ts";
import type { Facts, SeenBackup } from "./facts.ts";
import type { Fault, Mishap, Step } from "./sequences.ts";

export interface Seen {
  /** Undefined where the data cannot be read without FACE. */
  live?: Facts;
  isServing: boolean;
  backups: SeenBackup[];
  record?: RestoreRecord;
  installation: string;
  /** The fingerprint of the key that the live data is sealed with. */
  key: string;
  image: string;
}

export type Steps = RestoreSteps & { deployImage: (image: string) => Promise<void> };

export interface World {
  tenant: string;
  keepLast: number;
  observe(): Promise<Seen>;
  /** Has FACE write a row, an object and a file on each volume. */
  write(slot: string, how: string, text: string): Promise<void>;
  /** Runs a command under a fault, which is over when the command is. */
  command<T>(fault: Fault | undefined, run: (steps: Steps) => Promise<T>): Promise<T>;
  /** Deploys an image, and takes that back if its checkpoint fails. */
  release(image: string, fault: Fault | undefined): Promise<void>;
  nextImage(): string;
  loseUpload(key: string): Promise<void>;
  mishap(mishap: Mishap, upload: string | undefined): Promise<void>;
  /** Lets a Job whose command was killed come to its end. */
  awaitJobs(): Promise<void>;
  /** Mends what a person would have to, such as a Secret. */
  repair(): Promise<void>;
}

const without = (facts: Iterable<string>, others: Facts) => [...facts].filter((fact) => !others.has(fact));
const isSame = (a: Facts, b: Facts) => a.size === b.size && without(a, b).length === 0;

export class Drill {
  /** How often each thing has happened, to show that the drill gets to where it matters. */
  readonly counts: Record<string, number>;
  readonly #world: World;
  #seen!: Seen;
  /** The data as it was last known. */
  #data: Facts | undefined;
  /** Acknowledged writes that nobody has given up. */
  readonly #owed = new Set<string>();
  /** By id, the states that the data had while the backup was being made. */
  readonly #moments = new Map<string, (Facts | undefined)[]>();
  /** By id, what the backup had when it was finished. */
  readonly #contents = new Map<string, Facts>();
  readonly #rotten = new Set<string>();
  /** The restore that the user has agreed to, and has not yet heard the end of. */
  #agreed: { backup: string; before?: Facts; expected?: Facts; image?: string } | undefined;
  #left: { image: string; data?: Facts; since: string } | undefined;
  #lastSave: string | undefined;
  #said: string[] = [];
  #serial = 0;
  /** While nothing has gone wrong, every command must succeed. */
  #isCalm = true;

  constructor(world: World, counts: Record<string, number> = {}) {
    this.#world = world;
    this.counts = counts;
  }

  /** Gives FACE some data, a backup, and some more. */
  async prepare() {
    this.#seen = await this.#world.observe();
    this.#data = this.#seen.live;
    const put = (slot: string): Step => ({ do: "write", slot, how: "put", isLate: true });
    for (const step of [put("a"), put("c/d"), { do: "back up", isLate: true } as const, put("b")])
      await this.#take(step);
  }

  /** Afterwards no restore is unfinished, since the user has done what the commands said. */
  async run(steps: readonly Step[]) {
    for (const [index, step] of steps.entries()) {
      await this.#take(step).catch((error) => {
        error.message += `\nat step ${index} of ${JSON.stringify(steps)}\n${this.#said.join("\n")}`;
        throw error;
      });
    }
    await this.#followAdvice().catch((error) => {
      error.message += `\nafter ${JSON.stringify(steps)}\n${this.#said.join("\n")}`;
      throw error;
    });
  }

  async #take(step: Step) {
    const world = this.#world;
    if (step.isLate && !this.#isCalm) await this.#awaitJobs();
    if (step.fault ?? (step.do === "mishap" || step.do === "lose upload")) this.#isCalm = false;
    const uploads = [...new Set(this.#seen.backups.flatMap((backup) => backup.uploads))];
    const before = this.#seen;
    switch (step.do) {
      case "write":
        if (!before.isServing) return;
        await world.write(step.slot, step.how, `w${++this.#serial}`);
        return this.#look({ isWrite: true });
      case "back up":
        await this.#command(step.fault, (steps) => steps.ask({ do: "create" }));
        await this.#look({ mayPrune: true });
        // A backup ends the record of a restore on whose data FACE serves.
        if (before.record?.phase === "replaced" && !this.#seen.record) this.#agreed = undefined;
        return;
      case "release":
        return this.#release(step.fault);
      case "restore": {
        const finished = before.backups.filter(({ manifest }) => manifest);
        const backup =
          typeof step.which === "number" ? finished[step.which % finished.length]?.id : step.which && this.#lastSave;
        return this.#restore(
          { backup, save: step.save, skipDamaged: step.skipDamaged && finished.some(({ isWhole }) => !isWhole) },
          step.fault,
        );
      }
      case "roll back":
        return this.#rollBack(step.fault);
      case "resume":
        return this.#resume(step.fault);
      case "lose upload":
        await this.#awaitJobs();
        if (uploads.length > 0) await world.loseUpload(uploads[step.which % uploads.length]!);
        return this.#look({ isLoss: true });
      case "mishap": {
        await this.#awaitJobs();
        const upload = uploads[step.which % uploads.length];
        await world.mishap(step.mishap, upload);
        if (step.mishap === "upload rots" && upload) this.#rotten.add(upload);
        if (step.mishap === "cluster lost") this.#agreed = this.#left = undefined;
        return this.#look({ isLoss: true, isWrite: step.mishap === "replica lags" && before.isServing });
      }
    }
  }

  async #awaitJobs() {
    await this.#world.awaitJobs();
    await this.#look({ mayPrune: true });
  }

  async #release(fault: Fault | undefined) {
    await this.#awaitJobs();
    const { image, record } = this.#seen;
    if (record) return;
    const since = this.#seen.backups.at(-1)?.id ?? "";
    await this.#world.release(this.#world.nextImage(), fault);
    const data = this.#data;
    await this.#look({});
    if (this.#seen.image === image) return assert.ok(!this.#isCalm, "A release has failed for no reason.");
    const isCheckpoint = ({ id, manifest, isWhole, uploads }: SeenBackup) =>
      id > since && manifest?.kind === "checkpoint" && manifest.image === image && (isWhole || this.#hasRot(uploads));
    assert.ok(data?.size === 0 || this.#seen.backups.some(isCheckpoint), "A release has booted with no checkpoint.");
    this.#count("releases");
    this.#left = { image, data, since };
  }

  #restore(asked: Asked, fault?: Fault) {
    return this.#restoring(fault, async (steps) => {
      const { backup, begun, save, skipDamaged } = resolveAsked(await readRestoreRecord(steps), asked);
      if (!asked.backup && this.#agreed) assert.equal(backup, this.#agreed.backup, "It goes on with another backup.");
      if (begun?.phase === "replaced") return runRestoreSteps(steps, begun);
      const { backups } = await steps.ask({ do: "list" });
      for (const { id, state } of backups) {
        const { isWhole, uploads } = this.#seen.backups.find((seen) => seen.id === id) ?? {};
        if (
          uploads &&
          this.#contents.has(id) &&
          !this.#hasRot(uploads) &&
          !this.#seen.backups.some(({ manifest }) => !manifest)
        )
          assert.equal(state === "good", isWhole, `Backup ${id} is listed as ${state}.`);
      }
      const installation = { ...(await readInstallation(steps)), tenant: this.#world.tenant };
      const { id } = choose(backups, installation, { stack: steps.stack, backup, skipDamaged }, steps.say);
      const image = begun?.rollback && this.#agreed?.image;
      return runRestoreSteps(this.#agreeing(steps, id, save, image), { backup: id, save, skipDamaged });
    });
  }

  async #rollBack(fault?: Fault) {
    const { record } = this.#seen;
    if (record?.rollback) return this.#restore({}, fault);
    if (!record && !this.#left) {
      await this.#release(undefined);
      await this.#take({ do: "write", slot: "a", how: "put", isLate: true });
    }
    const left = this.#left;
    if (this.#seen.record || !left) return;
    await this.#restoring(fault, async (steps) => {
      const { backups } = await steps.ask({ do: "list" });
      const later = backups.filter(({ id }) => id > left.since);
      const checkpoint = findCheckpoint(later, await readInstallation(steps), left.image, "");
      if (checkpoint?.state !== "good") throw new Error("There is no good checkpoint.");
      if (left.data && !this.#hasRot(this.#seen.backups.find(({ id }) => id === checkpoint.id)!.uploads))
        assert.ok(isSame(this.#contents.get(checkpoint.id)!, left.data), "The checkpoint is of another moment.");
      const intent = { backup: checkpoint.id, save: true, skipDamaged: false, rollback: {} };
      return runRestoreSteps(this.#agreeing(steps, checkpoint.id, true, left.image), intent);
    });
  }

  async #resume(fault?: Fault) {
    const { record } = this.#seen;
    const mayRefuse = record?.phase === "replacing";
    await this.#restoring(fault, resume, mayRefuse);
    assert.ok(!mayRefuse || this.#seen.record || !this.#agreed, "A restore was given up with its data half replaced.");
    if (!this.#seen.record) this.#agreed = undefined;
  }

  /** Notes what the user has agreed to, once the record says so. With `image`, that is deployed with the stop. */
  #agreeing(steps: Steps, backup: string, save: boolean, image: string | undefined): RestoreSteps {
    const stopWriters: RestoreSteps["stopWriters"] = async (onAgreed) => {
      const result = await steps.stopWriters(async () => {
        const phase = (await readRestoreRecord(steps))?.phase;
        await onAgreed();
        const goesOn = this.#agreed && (this.#agreed.backup === backup || phase === "replacing");
        const before = goesOn
          ? this.#agreed!.before
          : phase === "replaced" && this.#seen.record?.phase !== phase
            ? undefined
            : this.#data;
        this.#agreed = { backup, before, image };
        if (image) this.#left = undefined;
        if (!save) this.#giveUp();
      });
      if (image) await steps.deployImage(image);
      return result;
    };
    return { ...steps, stopWriters };
  }

  #giveUp() {
    for (const fact of this.#data ?? [...this.#owed]) this.#owed.delete(fact);
  }

  async #restoring(fault: Fault | undefined, run: (steps: Steps) => Promise<RestoreResult>, mayRefuse = false) {
    const before = this.#seen;
    const result = await this.#command(fault, run, mayRefuse);
    await this.#look({ mayPrune: true });
    if (!before.record && !result && /Backup \S+ is damaged/.test(this.#said.at(-1)!))
      assert.ok(
        !this.#seen.record && this.#seen.isServing === before.isServing,
        "It began before it had read the backup.",
      );
    if (!result?.backup) return;

    const { live, backups, record, image } = this.#seen;
    const agreed = this.#agreed;
    assert.equal(result.backup, agreed?.backup, "It has restored another backup.");
    const wanted = agreed!.expected ?? this.#contents.get(result.backup)!;
    const backup = backups.find(({ id }) => id === result.backup)!;
    if (result.outcome === "verified") {
      // An object that has rotted in the vault may still be live, and then needs no copy.
      const more = without(live!, wanted).filter((fact) => !backup.lost.some((start) => fact.startsWith(start)));
      assert.deepEqual([without(wanted, live!), more], [[], []], "It is verified with other data.");
      assert.equal(image, agreed!.image ?? image);
      this.#count(agreed!.image ? "rollbacks" : "restores");
    } else if (result.leftOut && live && !agreed!.expected) {
      assert.deepEqual(without(backup.facts, live), [], "What is whole has not come back.");
      assert.ok(!result.ok && result.leftOut.names.length > 0);
      this.#count("restores of what is whole");
    }
    if (result.saved) {
      assert.match(this.#said.at(-1)!, RegExp(`To take that back: .*facectl restore \\S+ --backup ${result.saved}$`));
      const { uploads } = backups.find(({ id }) => id === result.saved)!;
      if (agreed!.before && !this.#hasRot(uploads))
        assert.ok(isSame(this.#contents.get(result.saved)!, agreed!.before), "The way back leads elsewhere.");
      this.#lastSave = result.saved;
    }
    if (!record) this.#agreed = undefined;
  }

  /** Gives undefined if the command has failed, or was killed. */
  async #command<T>(fault: Fault | undefined, run: (steps: Steps) => Promise<T>, mayRefuse = false) {
    this.#said = [];
    try {
      return await this.#world.command(fault, (steps) => run({ ...steps, say: (text) => this.#said.push(text) }));
    } catch (error) {
      const isBug = [assert.AssertionError, TypeError, ReferenceError].some((kind) => error instanceof kind);
      const isPruned = /There is no backup \d|no good checkpoint/.test((error as Error).message);
      if (isBug || (this.#isCalm && !mayRefuse && !isPruned)) throw error;
      this.#said.push((error as Error).message);
      this.#count(fault ? `failures under ${fault.kind}` : "refusals");
      return undefined;
    }
  }

  async #followAdvice() {
    await this.#awaitJobs();
    await this.#world.repair();
    await this.#look({});
    const asked: Asked = {};
    for (let round = 0; this.#seen.record; round++) {
      // With its database left out, a workload that had none cannot start.
      if (round > 0 && this.#seen.record.phase === "replaced" && this.#seen.record.leftOut?.count) return;
      assert.ok(round < 4, "The advice leads nowhere.");
      await this.#restore(asked);
      const advice = this.#said.at(-1) ?? "";
      if (advice.includes("--skip-damaged")) asked.skipDamaged = true;
      else if (advice.includes("--no-save")) asked.save = false;
      else if (/The checkpoint failed|There is no backup/.test(advice)) await this.#resume();
      this.#count("restores that went on by advice");
    }
    if (!this.#seen.isServing) await this.#resume();
  }

  /** Checks the promises. A write changes the data, a loss may take some away, and pruning may remove backups. */
  async #look({ isWrite = false, isLoss = false, mayPrune = false }) {
    const before = this.#seen;
    const earlier = this.#data;
    const seen = (this.#seen = await this.#world.observe());
    const isReplaced = seen.record?.phase === "replacing" || seen.record?.phase === "replaced";
    this.#data = seen.live ?? (isReplaced ? undefined : earlier);
    assert.ok(!seen.record || this.#agreed, "A restore goes on that the user has given up.");

    if (isWrite) {
      for (const fact of without(earlier ?? [], seen.live!)) this.#owed.delete(fact);
      for (const fact of without(seen.live!, earlier ?? new Set())) this.#owed.add(fact);
      assert.ok(!isReplaced || seen.record?.phase === "replaced", "FACE serves on data that is half replaced.");
      if (this.#agreed && isReplaced) this.#agreed.expected = seen.live;
      else if (this.#agreed) this.#agreed.before = seen.live;
    }
    // Whatever else a restore has brought back, FACE now answers for it.
    if (seen.isServing && !this.#agreed) for (const fact of seen.live!) this.#owed.add(fact);

    for (const backup of seen.backups) this.#checkNew(backup, earlier, before);
    const gone = before.backups.filter(
      ({ id, manifest }) => manifest && !seen.backups.find((now) => now.id === id)?.manifest,
    );
    for (const backup of gone) this.#checkPruned(backup, mayPrune);
    for (const { id, isWhole } of before.backups.filter((backup) => !gone.includes(backup)))
      assert.ok(
        isLoss || !isWhole || seen.backups.find((now) => now.id === id)!.isWhole,
        `Backup ${id} has lost data.`,
      );

    const kept = seen.backups.filter(({ isWhole, uploads }) => isWhole || this.#hasRot(uploads));
    const isKept = (fact: string) =>
      kept.some(({ facts, lost }) => facts.has(fact) || lost.some((start) => fact.startsWith(start)));
    const missing = without(this.#owed, this.#data ?? new Set()).filter((fact) => !isKept(fact));
    const isGivenUp = (fact: string) => isLoss || gone.some(({ facts, isWhole }) => facts.has(fact) || !isWhole);
    if (this.#data ?? isLoss)
      assert.deepEqual(
        missing.filter((fact) => !isGivenUp(fact)),
        [],
        "Writes are lost.",
      );
    for (const fact of missing.filter(isGivenUp)) this.#owed.delete(fact);
  }

  /** A finished backup has the data of a moment while it was made, and its key. */
  #checkNew({ id, manifest, facts, isWhole, uploads }: SeenBackup, earlier: Facts | undefined, before: Seen) {
    if (this.#contents.has(id)) return;
    // A Job that was still running may have replaced the data since it was last seen.
    const wasBusy = before.record !== undefined && before.record.phase !== "replaced";
    const moments = [
      ...(this.#moments.get(id) ?? []),
      earlier,
      ...(wasBusy && this.#agreed ? [this.#contents.get(before.record!.backup)] : []),
    ];
    this.#moments.set(id, moments);
    if (!manifest) return;
    this.#contents.set(id, facts);
    if (!isWhole || this.#hasRot(uploads)) return;
    assert.ok(
      moments.some((moment) => !moment || isSame(moment, facts)) || (wasBusy && before.record!.skipDamaged),
      `Backup ${id} has ${[...facts].join("; ")}\nand the data was ${[...(earlier ?? [])].join("; ")}`,
    );
    assert.ok(manifest.keys.includes(before.key), `Backup ${id} lacks the key of its data.`);
    this.#count("backups");
  }

  #checkPruned({ id, manifest, isWhole }: SeenBackup, mayPrune: boolean) {
    const { backups, installation, record } = this.#seen;
    assert.ok(mayPrune && manifest!.installation === installation, `Backup ${id} was not this run's to remove.`);
    assert.ok(id !== record?.backup && id !== record?.saved, `A restore needs backup ${id}.`);
    const newer = backups.filter((other) => other.id > id && other.manifest?.kind === manifest!.kind);
    assert.ok(!isWhole || newer.length >= this.#world.keepLast, `Backup ${id} was to be kept.`);
    this.#count("prunings");
  }

  /** No listing shows an upload that has rotted, so only a restore is held to it. */
  #hasRot(uploads: readonly string[]) {
    return uploads.some((upload) => this.#rotten.has(upload));
  }

  #count(what: string) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }
}
