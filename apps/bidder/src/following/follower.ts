import { KeyedMutex } from '@ebbtide/concurrency';
import { Associations, authorOf, NSID, type MarketReader, type Stored } from '@ebbtide/market';
import { revAt } from '@ebbtide/repo-stream';
import type { Logger } from 'pino';
import type { Config } from '../config';
import type { ContractStore } from '../store';
import { FollowedRepo, type RepoParts } from './followed-repo';
import { PositionStore } from './positions';
import type { RecordTasks } from './record-tasks';
import { RepoChanges } from './repo-changes';
import { Streams } from './streams';
import type { Task } from './task-queue';

/** How often a repository is read without a hint. A requester waits for bids for 30 seconds. */
export const POLL_MS = { withStream: 60_000, withoutStream: 10_000 };
const COLLECTIONS = [NSID.rfp, NSID.accept, NSID.event, NSID.association];
const MAX_ACCOUNTS = 20_000;
/** A repository without a saved revision is read from this long ago, to find releases after a loss of the state folder. */
const LOOK_BACK_MS = 86_400_000;
const CONCURRENT_FIRST_READS = 16;

type Settings = Pick<Config, 'serves' | 'servesAgentsOf' | 'stream' | 'stateDir' | 'allowedRanges'>;

/**
 * Follows the repositories of the accounts that the bidder serves or has a contract with. A stream only says when to
 * read a repository. What is acted on always comes from the account's own PDS, so a stream changes nothing but timing.
 */
export class Follower {
  private readonly repos = new Map<string, FollowedRepo>();
  private readonly positions: PositionStore;
  private readonly savedRevs: Record<string, string>;
  private readonly streams: Streams;
  private readonly repoParts: RepoParts;
  /** Polls go to a PDS one at a time, so that a hint's read never waits behind all of them. */
  private readonly polls = new KeyedMutex();
  private readonly awaitingPoll = new Set<FollowedRepo>();

  constructor(
    private readonly config: Settings,
    private readonly reader: MarketReader,
    private readonly store: ContractStore,
    private readonly tasks: Pick<RecordTasks, 'taskFor'>,
    private readonly log: Logger,
  ) {
    const { identities, clock } = reader;
    this.positions = new PositionStore(config.stateDir, log, clock);
    const { cursors, revs } = this.positions.load();
    this.savedRevs = revs;
    this.repoParts = {
      identities,
      changes: new RepoChanges(reader),
      collections: COLLECTIONS,
      taskFor: (record) => this.taskFor(record),
      log,
      clock,
    };
    this.streams = new Streams({
      allowedRanges: config.allowedRanges,
      collections: COLLECTIONS,
      cursors,
      onHint: (url, { did }) => this.onHint(url, did),
      onGap: (url) => this.onGap(url),
      log,
    });
    // An account that may no longer rent must still be able to release its guests.
    const requesters = store.all().map(({ accept }) => authorOf(accept));
    for (const did of [...requesters, ...config.serves]) this.follow(did);
    for (const operator of config.servesAgentsOf ?? []) this.follow(operator)?.add(this.listAgents(operator));
  }

  /** Starts whatever is due. Call it every second. */
  tick(): void {
    const repos = [...this.repos.values()];
    this.streams.followOnly(new Set(repos.flatMap((repo) => this.streamOf(repo) ?? [])));
    for (const [index, repo] of repos.entries()) {
      repo.runTasks();
      this.pollIfDue(repo, repo.pds ?? String(index % CONCURRENT_FIRST_READS));
    }
    this.positions.saveIfDue(() => ({
      cursors: this.streams.cursors(),
      revs: Object.fromEntries(repos.map(({ did, answeredRev }) => [did, answeredRev])),
    }));
  }

  close(): void {
    this.streams.followOnly(new Set());
  }

  private follow(did: string): FollowedRepo | undefined {
    if (!this.repos.has(did) && this.repos.size < MAX_ACCOUNTS)
      this.repos.set(did, new FollowedRepo(did, this.savedRevs[did] ?? this.firstRev(did), this.repoParts));
    return this.repos.get(did);
  }

  /** A contract's release may have been written at any time since its accept. */
  private firstRev(did: string): string {
    const acceptedAt = this.store
      .all()
      .filter(({ accept }) => authorOf(accept) === did)
      .map(({ accept }) => Date.parse(String(accept.value['createdAt'])) || 0);
    return revAt(Math.max(0, Math.min(this.reader.clock.now(), ...acceptedAt) - LOOK_BACK_MS));
  }

  private streamOf({ pds }: FollowedRepo): string | undefined {
    return this.config.stream ?? pds;
  }

  private pollIfDue(repo: FollowedRepo, lane: string): void {
    const hasStream = this.streams.isConnected(this.streamOf(repo));
    if (this.awaitingPoll.has(repo) || !repo.isDue(hasStream ? POLL_MS.withStream : POLL_MS.withoutStream))
      return;
    this.awaitingPoll.add(repo);
    void this.polls.run(lane, () => repo.refresh()).finally(() => this.awaitingPoll.delete(repo));
  }

  /** One PDS's stream can't cause reads from another. */
  private onHint(url: string, did: string): void {
    const repo = this.repos.get(did);
    if (repo && this.streamOf(repo) === url) void repo.refresh();
  }

  private onGap(url: string): void {
    for (const repo of this.repos.values()) if (this.streamOf(repo) === url) repo.markStale();
    this.tick();
  }

  private taskFor(record: Stored<unknown>): Task | undefined {
    const operator = this.config.servesAgentsOf?.find((did) =>
      record.uri.startsWith(`at://${did}/${NSID.association}/`),
    );
    if (!operator) return this.tasks.taskFor(record);
    const agent = Associations.schema.safeParse(record.value).data?.agent;
    if (agent) this.follow(agent);
    return undefined;
  }

  /** An association only says whom to follow. Whether an account may rent is checked for each of its records. */
  private listAgents(operator: string): Task {
    return {
      id: `at://${operator}/${NSID.association}`,
      run: async () => {
        const associations = await this.reader.list(operator, Associations);
        for (const { value } of associations) this.follow(value.agent);
        this.log.info({ operator, agents: associations.length }, "Following an operator's agents");
        return 'done';
      },
    };
  }
}
