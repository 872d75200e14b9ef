import { principalsOf, type MarketReader } from '@ebbtide/market';
import { LRUCache } from 'lru-cache';
import type { Config } from './config';

/** Anyone can trigger a look-up by calling the bidder, so concurrent look-ups are limited. */
const LOOK_UPS = 8;
const KNOWN_MS = { agent: 300_000, other: 2_000 };

/** Decides who may rent: the accounts in `serves`, and the agents of the accounts in `servesAgentsOf`. */
export class RequesterAllowlist {
  private readonly known = new LRUCache<string, boolean>({ max: 10_000, ttl: KNOWN_MS.agent });
  private lookingUp = 0;

  constructor(
    private readonly config: Pick<Config, 'serves' | 'servesAgentsOf'>,
    private readonly reader: MarketReader,
  ) {}

  async allows(did: string): Promise<boolean> {
    const { serves, servesAgentsOf = [] } = this.config;
    if (serves.includes(did) || servesAgentsOf.length === 0) return serves.includes(did);
    const known = this.known.get(did);
    if (known !== undefined) return known;
    if (this.lookingUp >= LOOK_UPS) throw new Error('Too many accounts are being looked up.');
    this.lookingUp++;
    try {
      await this.reader.identities.resolve(did, 'fresh');
      const isAgent = (await principalsOf(this.reader, did)).some((principal) =>
        servesAgentsOf.includes(principal),
      );
      this.known.set(did, isAgent, { ttl: isAgent ? KNOWN_MS.agent : KNOWN_MS.other });
      return isAgent;
    } finally {
      this.lookingUp--;
    }
  }
}
