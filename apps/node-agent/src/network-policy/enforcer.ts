import { EventEmitter, once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { KeyedMutex } from '@ebbtide/concurrency';
import {
  decodeUpdate,
  nftablesScript,
  NO_LEASES,
  renewedLeases,
  TABLE,
  WAITS_FOR_RULES,
  type Guest,
  type Leases,
  type RulesAnswer,
  type RulesUpdate,
} from '@ebbtide/network-policy';
import { run, runScript, shellQuote } from '@ebbtide/processes';
import { addressesOfSlot, messageOf } from '@ebbtide/sdk';
import type { MirroredFile } from '../state-files';
import type { ConnectionTable } from './connection-table';

interface Stored {
  format: 1;
  update?: RulesUpdate;
  leases: Leases;
  issuers?: Guest['issuers'];
}

export interface EnforcerOptions {
  /** The folder with `nft` and `busybox`. */
  bin: string;
  connections: ConnectionTable;
  /** Stores the rules and the pods' address leases. It must survive a reboot, since other nodes' rules name those addresses. */
  stateFile: MirroredFile;
  guest: Omit<Guest, 'issuers'>;
}

/** Well under the minute after which node-market investigates why a pod has no sandbox. */
const RULES_TIMEOUT_MS = 20_000;
/** If the token issuer's DNS name keeps resolving to new addresses, only this many of the latest stay blocked. */
const MAX_ISSUER_ADDRESSES = 64;

function linkExists(link: string): boolean {
  return existsSync(`/proc/sys/net/ipv4/conf/${link}`);
}

/** Keeps the node's NetworkPolicy rules in the kernel, and gives a pod its address only once it has rules. */
export class PolicyEnforcer {
  private readonly mutex = new KeyedMutex();
  private readonly events = new EventEmitter().setMaxListeners(0);
  private stored: Stored;
  private loadedScript: string | undefined;

  constructor(private readonly options: EnforcerOptions) {
    const stored = options.stateFile.read((text) => JSON.parse(text) as Stored);
    this.stored = stored ?? { format: 1, leases: NO_LEASES };
  }

  /** Also blocks these addresses of the token issuer, and reloads the rules if something has removed them. */
  async refresh(found: Guest['issuers']): Promise<void> {
    if (this.loadedScript && !(await runScript(this.options.bin, 'nft list tables')).includes(TABLE))
      this.loadedScript = undefined;
    return this.change((stored) => {
      const { issuers = [] } = stored;
      const added = found.filter((each) => !issuers.some((known) => isDeepStrictEqual(known, each)));
      return added.length > 0
        ? { ...stored, issuers: [...issuers, ...added].slice(-MAX_ISSUER_ADDRESSES) }
        : stored;
    });
  }

  onChange(handler: () => void): void {
    this.events.on('change', handler);
  }

  /**
   * A new node that reuses a slot (a node's address range) is refused while the rules still name the old node's pods.
   */
  admitsPeer({ slot, rental }: { slot: number; rental?: string }): boolean {
    const named = this.stored.update?.rules.rentals[slot];
    return named === undefined || rental === undefined || named === rental;
  }

  /** Reads one update from the stream, and answers once it is in force. */
  serve(stream: Duplex): void {
    createInterface({ input: stream })
      .on('error', () => undefined)
      .once('line', (line) => {
        void this.accept(line)
          .catch((error: unknown) => ({ error: messageOf(error).slice(0, 500) }))
          .then((answer) => stream.end(JSON.stringify(answer)));
      });
  }

  /** Returns the pod's address, once the node has the pod's rules. */
  async addressOf(podUid: string): Promise<string> {
    const signal = AbortSignal.timeout(RULES_TIMEOUT_MS);
    // No update announces that old connections have expired.
    if (this.stored.update?.rules.pods[podUid] && !this.stored.leases.byPod[podUid])
      await this.change((stored) => (stored.update ? this.withLeases(stored, stored.update) : stored));
    for (;;) {
      const hasRules = this.stored.update?.rules.pods[podUid] !== undefined;
      const { address, link } = (hasRules && this.stored.leases.byPod[podUid]) || {};
      if (address) {
        // The route to an earlier sandbox of the same pod would capture its packets.
        if (link && linkExists(link))
          await runScript(this.options.bin, `busybox ip link delete ${shellQuote(link)}`);
        if (this.stored.leases.hasWrapped) await this.options.connections.forget(address);
        return address;
      }
      await once(this.events, 'change', { signal }).catch(() => {
        throw new Error(
          hasRules
            ? `${WAITS_FOR_RULES}: other nodes' rules, or old connections, still name each free address of this node.`
            : `${WAITS_FOR_RULES}: Ebbtide has not sent them to this node.`,
        );
      });
    }
  }

  /** Lets the pod send from its address, on this interface alone. */
  attach(podUid: string, link: string): Promise<void> {
    // The rules are for IPv4, and the pod could otherwise reach the guest at an IPv6 link-local address.
    const ipv6 = `/proc/sys/net/ipv6/conf/${link}/disable_ipv6`;
    if (existsSync(ipv6)) writeFileSync(ipv6, '1');
    return this.change((stored) => {
      const { byPod } = stored.leases;
      const lease = byPod[podUid];
      if (!lease) throw new Error('The pod has no address on this node.');
      return { ...stored, leases: { ...stored.leases, byPod: { ...byPod, [podUid]: { ...lease, link } } } };
    });
  }

  private async accept(line: string): Promise<RulesAnswer> {
    const update = await decodeUpdate(line);
    await this.change((stored) =>
      stored.update?.epoch === update.epoch && stored.update.generation > update.generation
        ? stored
        : this.withLeases(stored, update),
    );
    const leases = Object.entries(this.stored.leases.byPod);
    return { addresses: Object.fromEntries(leases.map(([uid, { address }]) => [uid, address])) };
  }

  private async withLeases(stored: Stored, update: RulesUpdate): Promise<Stored> {
    const { podCidr } = addressesOfSlot(this.options.guest.slot, this.options.guest.network);
    const renewed = (tracked?: Set<string>): Leases =>
      renewedLeases(stored.leases, update, podCidr, linkExists, tracked);
    const leases = renewed();
    const reuses =
      leases.hasWrapped && Object.keys(leases.byPod).some((uid) => !(uid in stored.leases.byPod));
    return {
      ...stored,
      update,
      leases: reuses ? renewed(await this.options.connections.undeletable()) : leases,
    };
  }

  private change(next: (stored: Stored) => Stored | Promise<Stored>): Promise<void> {
    return this.mutex.run('', async () => {
      const stored = await next(this.stored);
      const script = nftablesScript(
        { ...this.options.guest, issuers: stored.issuers ?? [] },
        stored.update?.rules,
        stored.leases,
      );
      if (script !== this.loadedScript) await run(`${this.options.bin}/nft`, ['-f', '-'], { input: script });
      const isChanged = stored !== this.stored;
      // Update memory before the file, so that a full disk can't bring older rules back.
      [this.loadedScript, this.stored] = [script, stored];
      this.events.emit('change');
      if (isChanged) this.options.stateFile.write(JSON.stringify(stored));
    });
  }
}
