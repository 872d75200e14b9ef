import type { Duplex } from 'node:stream';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex, RateLimit } from '@ebbtide/concurrency';
import { isMirrorPod } from '@ebbtide/pods';
import { KEPT_LOGS, type LogDescription, type LogWrite, type StoredLog } from '@ebbtide/sdk';
import type { ContainerOutput } from '@ebbtide/tunnel';
import type { Pod } from 'kubernetes-types/core/v1';
import { AgentReader } from './agent-reader';
import { hasEnded, isNoteworthy, isSame, merged, runsOf, type LoggedNode } from './runs';

/** What one node may send. A write also counts as `writeBytes`, whatever its size. */
const RATE = { bytesPerSecond: 2 ** 19, burstMs: 64_000, writeBytes: 2_048 };
/** A node may exceed its rate by this long for containers that print little or have ended, and before its release. */
const OVERDRAFT_MS = 64_000;
const LITTLE_BYTES = 2 ** 14;
const ANSWER_BYTES = 4 * 2 ** 20;
/** A pod that was deleted by force still runs for a few seconds, and its exit is never reported. */
const AFTER_DELETION_MS = 10_000;

/** What a collector needs from the cluster, the node and the archive. */
export interface CollectorPorts {
  dial(): Promise<Duplex>;
  /** The name of the CronJob that owns a Job, if any does. */
  cronJobOf(namespace: string, job: string): Promise<string | undefined>;
  stored(): Promise<StoredLog[]>;
  store(writes: LogWrite[]): Promise<StoredLog[]>;
}

interface Run {
  log: LogDescription;
  stored?: LogDescription;
  cursor?: string;
  collectedAt: number;
  deletedAt?: number;
  knowsOwners?: boolean;
}

/**
 * Collects the output of one node's containers. Only the API server says which containers those are, and the node is
 * asked for nothing else, so it can't write the log of a pod that is not bound to it.
 */
export class NodeCollector {
  private readonly runs = new Map<string, Run>();
  private readonly mutex = new KeyedMutex();
  private readonly rate: RateLimit;
  private readonly agent: AgentReader;
  private hasResumed = false;
  /** What the archive has not confirmed. The node may have deleted this output by now. */
  private unstored: LogWrite[] = [];

  constructor(
    private readonly node: LoggedNode,
    private readonly ports: CollectorPorts,
    private readonly clock: Pick<Clock, 'now'>,
  ) {
    this.rate = new RateLimit(RATE.bytesPerSecond, RATE.burstMs, clock);
    this.agent = new AgentReader(
      () => ports.dial(),
      (bytes) => this.rate.charge(bytes),
    );
  }

  /** Whether there is nothing to collect until a pod changes. */
  get isIdle(): boolean {
    return this.agent.isUnsupported || (this.unstored.length === 0 && this.open().length === 0);
  }

  observe(pod: Pod, isDeleted = false): void {
    // A node can create mirror pods itself.
    if (isMirrorPod(pod) || this.agent.isUnsupported) return;
    const deletedAt = isDeleted ? this.clock.now() : undefined;
    const seen = new Map(runsOf(pod, this.node).map((log) => [log.id, log]));
    for (const [id, { log }] of this.runs)
      if (log.podUid === pod.metadata?.uid && !seen.has(id)) this.runs.delete(id);
    for (const [id, log] of seen) {
      const known = this.runs.get(id);
      if (known) Object.assign(known, { log: merged(known.log, log), deletedAt });
      else this.runs.set(id, { log, collectedAt: 0, deletedAt });
    }
    this.forgetDeleted();
  }

  /** Collects once. Call it only after every pod of the node has been observed. */
  collect(): Promise<void> {
    return this.mutex.run('', async () => void (await this.round('regular')));
  }

  /** Collects all that has been printed so far, as far as the node's rate allows. */
  flush(): Promise<void> {
    return this.mutex.run('', async () => {
      while (await this.round('last'));
    });
  }

  /** Stores the exits that were reported after the node was last reachable. */
  finish(): Promise<void> {
    return this.mutex.run('', async () => {
      this.close();
      await this.round('without-node');
    });
  }

  close(): void {
    this.agent.close();
  }

  /** Resolves to whether the node sent some output, and has more. */
  private async round(mode: 'regular' | 'last' | 'without-node'): Promise<boolean> {
    if (this.agent.isUnsupported) return false;
    await this.resume();
    await this.store();
    const open = this.open();
    if (open.length === 0 || (this.rate.delayMs > OVERDRAFT_MS && mode !== 'without-node')) return false;
    const now = this.clock.now();
    for (const run of open)
      if (!hasEnded(run.log) && now - (run.deletedAt ?? now) >= AFTER_DELETION_MS)
        run.log = { ...run.log, state: 'Unknown' };
    // A run is complete only if it was known to have ended before its output was read.
    const ended = new Set(open.filter(({ log }) => hasEnded(log)));
    const [outputs] = await Promise.all([
      mode === 'without-node' ? undefined : this.read(open, ended, mode === 'last').catch(() => undefined),
      Promise.all(open.map((run) => this.findOwners(run))),
    ]);
    if (this.agent.isUnsupported) return false;
    for (const run of open) {
      const answer = outputs?.get(keyOf(run));
      const output = answer && 'base64' in answer ? answer : undefined;
      const isRead = outputs !== undefined && answer === output;
      if (isRead) run.collectedAt = now;
      if (isRead && ended.has(run) && hasEnded(run.log)) run.log = { ...run.log, complete: true };
      const hasChanged = run.stored ? !isSame(run.stored, run.log) : isNoteworthy(run.log);
      if (output ?? hasChanged) this.unstored.push({ log: run.log, after: run.cursor, output });
    }
    await this.store();
    this.forgetDeleted();
    const answers = [...(outputs?.values() ?? [])];
    return answers.some((each) => 'tooLarge' in each) && answers.some((each) => 'base64' in each);
  }

  private async read(open: Run[], ended: Set<Run>, isLast: boolean): Promise<Map<string, ContainerOutput>> {
    const tailBytes = KEPT_LOGS.containerBytes;
    const inFull = isLast || this.rate.delayMs <= 0 ? new Set(open) : ended;
    // The runs that have waited longest come first, since an answer may not have room for all.
    const { full, little } = Object.groupBy(
      open.toSorted((a, b) => Number(ended.has(b)) - Number(ended.has(a)) || a.collectedAt - b.collectedAt),
      (run) => (inFull.has(run) ? 'full' : 'little'),
    );
    const ask = async (runs: Run[] | undefined, maxBytesEach: number): Promise<ContainerOutput[]> => {
      const containers = runs?.map((run) => ({ key: keyOf(run), cursor: run.cursor }));
      return containers
        ? this.agent.read({ containers, tailBytes, maxBytesEach, maxBytes: ANSWER_BYTES })
        : [];
    };
    const outputs = [...(await ask(little, LITTLE_BYTES)), ...(await ask(full, tailBytes))];
    return new Map(outputs.map((output) => [output.key, output]));
  }

  private async store(): Promise<void> {
    if (this.unstored.length === 0) return;
    const stored = await this.ports.store(this.unstored);
    this.rate.charge(stored.length * RATE.writeBytes);
    this.unstored = [];
    for (const log of stored) {
      const run = this.runs.get(log.id);
      if (!run) continue;
      run.cursor = log.cursor;
      run.stored = log;
      if (!log.complete) run.log = { ...run.log, complete: false };
    }
  }

  /** Continues from what an earlier collector stored. A run that it left open may have lost its pod since. */
  private async resume(): Promise<void> {
    if (this.hasResumed || this.agent.isUnsupported) return;
    for (const log of await this.ports.stored()) {
      if (log.nodeUid !== this.node.uid) continue;
      const seen = this.runs.get(log.id);
      const resumed = { stored: log, cursor: log.cursor };
      if (seen) Object.assign(seen, resumed, { log: merged(log, seen.log) });
      else if (!log.complete) this.runs.set(log.id, { log, ...resumed, collectedAt: 0, deletedAt: 0 });
    }
    this.hasResumed = true;
  }

  /** A look-up that fails is repeated in the next round. */
  private async findOwners(run: Run): Promise<void> {
    const [job, cronJob] = run.log.owners;
    if (run.knowsOwners || job?.kind !== 'Job' || cronJob) return;
    try {
      const name = await this.ports.cronJobOf(run.log.namespace, job.name);
      if (name) run.log = { ...run.log, owners: [job, { kind: 'CronJob', name }] };
      run.knowsOwners = true;
    } catch {
      run.knowsOwners = false;
    }
  }

  private open(): Run[] {
    return [...this.runs.values()].filter(({ log }) => !log.complete);
  }

  /** Also bounds the runs of deleted pods that wait for a node which does not answer. */
  private forgetDeleted(): void {
    for (const [id, { log, deletedAt }] of this.runs)
      if (deletedAt !== undefined && (log.complete || this.runs.size > KEPT_LOGS.clusterLogs))
        this.runs.delete(id);
  }
}

function keyOf({ log }: Run): string {
  return `${log.podUid}/${log.container}/${log.restart}`;
}
