import { Clock } from '@ebbtide/controller-kit';
import { MarketReader, vouchesOf } from '@ebbtide/market';
import { EbbtideError, messageOf } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { GatewaySettings } from '../settings';

const REFRESH_MS = 60_000;

/** What each voucher says of others. Undefined for one whose records have not been read yet. */
type Opinions = (Map<string, boolean> | undefined)[];

/** One denouncement outweighs any vouches. */
export function verdictOn(did: string, opinions: Opinions): 'in' | 'out' | 'unknown' {
  const said = opinions.map((each) => each?.get(did));
  if (said.includes(false)) return 'out';
  if (said.includes(true)) return 'in';
  return opinions.includes(undefined) ? 'unknown' : 'out';
}

/** Who may enter. Vouches are read in the background, so that no request waits for a PDS. */
@Injectable()
export class Door implements OnModuleInit {
  /** When the last reading of the vouches began. */
  readAt = 0;
  private readonly listed: Set<string | undefined>;
  private readonly vouchers: string[];
  private readonly opinions = new Map<string, Map<string, boolean>>();
  private readonly handlers: (() => void)[] = [];
  private reading: Promise<unknown> | undefined;
  private next: Promise<unknown> | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly reader: MarketReader,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const { accounts, operator, accountVouchers = operator ? [operator] : [], admission } = settings;
    this.listed = new Set([...accounts, operator]);
    this.vouchers = admission === 'vouched' ? accountVouchers : [];
    if (admission === 'vouched' && this.vouchers.length === 0)
      throw new Error(
        'EBBTIDE_ADMISSION is vouched, so EBBTIDE_ACCOUNT_VOUCHER_DIDS or EBBTIDE_OPERATOR_DID must be set.',
      );
  }

  onModuleInit(): void {
    if (this.vouchers.length === 0) return;
    void this.read();
    setInterval(() => void this.read(), REFRESH_MS).unref();
  }

  onChange(handler: () => void): void {
    this.handlers.push(handler);
  }

  /** For an account that has entered before. A voucher's PDS that is down puts nobody out. */
  keeps(did: string): boolean {
    return this.verdict(did) !== 'out';
  }

  /** For one that asks to enter. */
  async require(did: string): Promise<void> {
    if (this.verdict(did) !== 'in') await this.read();
    const verdict = this.verdict(did);
    if (verdict === 'out') throw this.refusal(did);
    if (verdict === 'unknown')
      throw new EbbtideError('unavailable', "The vouches that let accounts in can't be read now. Try again.");
  }

  refusal(did: string): EbbtideError {
    const or =
      this.vouchers.length > 0 ? `, or that ${this.vouchers.slice(0, 3).join(' or ')} vouches for` : '';
    return new EbbtideError(
      'forbidden',
      `account ${did} must be one that the operator lists in EBBTIDE_ACCOUNTS${or}.`,
    );
  }

  /** Resolves after a reading that begins now or later. */
  read(): Promise<unknown> {
    if (this.vouchers.length === 0) return Promise.resolve();
    if (!this.reading) return (this.reading = this.readAll().finally(() => (this.reading = undefined)));
    return (this.next ??= this.reading.then(() => ((this.next = undefined), this.read())));
  }

  private verdict(did: string): ReturnType<typeof verdictOn> {
    if (this.settings.admission === 'open' || this.listed.has(did)) return 'in';
    return verdictOn(
      did,
      this.vouchers.map((voucher) => this.opinions.get(voucher)),
    );
  }

  private async readAll(): Promise<void> {
    const startedAt = this.clock.now();
    const readOne = (voucher: string): Promise<unknown> =>
      vouchesOf(this.reader, voucher).then(
        (said) => this.opinions.set(voucher, said),
        (error: unknown) => this.log.warn({ voucher, error: messageOf(error) }, 'Vouches could not be read'),
      );
    await Promise.all(this.vouchers.map(readOne));
    this.readAt = startedAt;
    for (const handler of this.handlers) handler();
  }
}
