import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { Handles, MarketReader, PasswordSession, SignInRefused } from '@ebbtide/market';
import { DEFAULTS } from '../config';
import { listOf, problemWith, type FlagValues } from './settings';

const HANDLE = /^(?=.{3,253}$)([a-z0-9-]+\.)+[a-z][a-z0-9-]*$/i;
const DID = /^did:(plc:[a-z2-7]{24}|web:[a-z0-9.-]{1,253}(%3A\d+)?)$/;

/** Looks up the accounts that a provider names, and checks the bidder's sign-in. */
export class Accounts {
  /** The handle by which each DID was named, if it was. */
  private readonly names = new Map<string, string>();
  private readonly reader: MarketReader;
  private readonly handles: Handles;

  constructor(flags: FlagValues) {
    for (const name of ['plc-url', 'allow-range']) {
      const problem = problemWith(name, flags);
      if (problem) throw new Error(`--${name} ${problem}.`);
    }
    const resolver = flags.get('handle-resolver')?.at(-1);
    if (resolver !== undefined && !/^https?:$/.test(URL.parse(resolver)?.protocol ?? ''))
      throw new Error('--handle-resolver must be an http or https URL.');
    const plcUrl = new URL(flags.get('plc-url')?.at(-1) ?? DEFAULTS.plcUrl).origin;
    this.reader = new MarketReader(new GuardedHttp(listOf('allow-range', flags)), plcUrl, new Clock());
    this.handles = new Handles(this.reader, resolver);
  }

  /** Resolves a handle, or confirms that a DID exists. Other text is not quoted, because it may be a password. */
  async didOf(text: string): Promise<string> {
    const name = text.trim().replace(/^@/, '');
    if (!HANDLE.test(name) && !DID.test(name))
      throw new Error('An account must be a handle, such as alice.example.com, or a did:plc or did:web.');
    try {
      if (DID.test(name)) return await this.reader.identities.resolve(name).then(() => name);
      const { did, handle = name } = await this.handles.find(name);
      this.names.set(did, handle);
      return did;
    } catch (cause) {
      throw new Error(`The account ${name} could not be looked up. ${sentence(cause)}`, { cause });
    }
  }

  nameOf(did: string): string {
    return this.names.get(did) ?? did;
  }

  /** Throws unless the account's PDS accepts the password as an app password. */
  async checkSignIn(did: string, password: string): Promise<void> {
    const kind = await new PasswordSession(this.reader, did, password).signIn().catch((cause: unknown) => {
      throw new Error(
        cause instanceof SignInRefused
          ? `That is not an app password of ${this.nameOf(did)}.`
          : `The PDS of ${this.nameOf(did)} could not check the password. ${sentence(cause)}`,
        { cause },
      );
    });
    if (kind === 'main-password')
      throw new Error("That is the account's main password, and it was not stored. Use an app password.");
  }
}

function sentence(error: unknown): string {
  return (error as Error).message.replace(/\p{Cc}/gu, ' ').replace(/\.?$/, '.');
}
