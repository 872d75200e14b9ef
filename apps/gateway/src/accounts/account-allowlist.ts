import { Clock } from '@ebbtide/clock';
import { AccountCache } from '@ebbtide/hosting';
import { MarketReader, vouchesOf } from '@ebbtide/market';
import { EbbtideError, messageOf, type Admission } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { GatewaySettings } from '../settings';

const REFRESH_MS = 60_000;
const BY_VOUCHES = { in: 'vouched', out: 'none', unknown: 'unknown' } as const;

/** For each voucher, the DIDs that it vouches for (true) or denounces (false). Undefined until its records are read. */
type Vouches = (Map<string, boolean> | undefined)[];

/** An account that any voucher denounces is refused, even if others vouch for it. */
export function verdictOn(did: string, opinions: Vouches): 'in' | 'out' | 'unknown' {
  const said = opinions.map((each) => each?.get(did));
  if (said.includes(false)) return 'out';
  if (said.includes(true)) return 'in';
  return opinions.includes(undefined) ? 'unknown' : 'out';
}

/**
 * Decides which accounts may use this installation: those that the operator admits or lists, and those that a trusted
 * account (a voucher) vouches for. Vouches are refreshed in the background, so that a signed-in request does not wait
 * for a PDS.
 */
@Injectable()
export class AccountAllowlist implements OnModuleInit {
  /** When the last completed refresh of the vouches started. */
  refreshedAt = 0;
  private readonly listed: Set<string>;
  private readonly vouchers: string[];
  private readonly vouches = new Map<string, Map<string, boolean>>();
  private readonly handlers: (() => void)[] = [];
  private refreshing: Promise<unknown> | undefined;
  private next: Promise<unknown> | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly cache: AccountCache,
    private readonly reader: MarketReader,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const { accounts, operator, accountVouchers = operator ? [operator] : [], admission } = settings;
    this.listed = new Set(accounts);
    this.vouchers = admission === 'vouched' ? accountVouchers : [];
    if (admission === 'vouched' && this.vouchers.length === 0)
      throw new Error(
        'EBBTIDE_ADMISSION is vouched, so EBBTIDE_ACCOUNT_VOUCHER_DIDS or EBBTIDE_OPERATOR_DID must be set.',
      );
  }

  onModuleInit(): void {
    if (this.vouchers.length === 0) return;
    void this.refresh();
    setInterval(() => void this.refresh(), REFRESH_MS).unref();
  }

  /** Calls the handler after each refresh of the vouches. An Account's own change comes from its informer. */
  onChange(handler: () => void): void {
    this.handlers.push(handler);
  }

  /** Whether the account's vouches decide who may use this installation. */
  isVoucher(did: string): boolean {
    return this.vouchers.includes(did);
  }

  /** The first rule that applies decides. */
  admissionOf(did: string): Admission {
    if (did === this.settings.operator) return 'operator';
    const decision = this.cache.get(did)?.spec.admitted;
    if (decision !== undefined) return decision ? 'admitted' : 'removed';
    if (this.listed.has(did)) return 'listed';
    if (this.settings.admission === 'open') return 'open';
    const vouches = this.vouchers.map((voucher) => this.vouches.get(voucher));
    return BY_VOUCHES[verdictOn(did, vouches)];
  }

  /** Checks an account that is already signed in. If a voucher's PDS is down, the account stays allowed. */
  allows(did: string): boolean {
    return !['removed', 'none'].includes(this.admissionOf(did));
  }

  /** Checks an account that is signing in. Throws unless it is known to be allowed. The error calls it `named`. */
  async requireAllowed(did: string, named = did): Promise<void> {
    if (['none', 'unknown'].includes(this.admissionOf(did))) await this.refresh();
    if (!this.allows(did)) throw this.notAllowedError(did, named);
    if (this.admissionOf(did) === 'unknown')
      throw new EbbtideError(
        'unavailable',
        "The list of accounts that may sign in can't be read now. Try again.",
      );
  }

  notAllowedError(did: string, named = did): EbbtideError {
    if (this.admissionOf(did) === 'removed')
      return new EbbtideError(
        'forbidden',
        `The operator has removed account ${named} from this installation.`,
      );
    const vouchers = this.vouchers.map((each) => (each === this.settings.operator ? 'the operator' : each));
    const or = vouchers.length > 0 ? `, or that ${vouchers.slice(0, 3).join(' or ')} vouches for` : '';
    return new EbbtideError(
      'forbidden',
      `The account ${named} must be one that the operator lists in EBBTIDE_ACCOUNTS or admits with \`ebb account admit\`${or}.`,
    );
  }

  /** Resolves after a refresh that starts no earlier than this call. */
  refresh(): Promise<unknown> {
    if (this.vouchers.length === 0) return Promise.resolve();
    if (!this.refreshing)
      return (this.refreshing = this.readAll().finally(() => (this.refreshing = undefined)));
    return (this.next ??= this.refreshing.then(() => ((this.next = undefined), this.refresh())));
  }

  private async readAll(): Promise<void> {
    const startedAt = this.clock.now();
    const readOne = (voucher: string): Promise<unknown> =>
      vouchesOf(this.reader, voucher).then(
        (said) => this.vouches.set(voucher, said),
        (error: unknown) => this.log.warn({ voucher, error: messageOf(error) }, 'Vouches could not be read'),
      );
    await Promise.all(this.vouchers.map(readOne));
    this.refreshedAt = startedAt;
    for (const handler of this.handlers) handler();
  }
}
