import { formatSize } from '@ebbtide/market';
import { TOKEN_VARIABLE } from '../cloud/api-token';
import { PASSWORD_VARIABLE } from '../command-line';
import { DEFAULTS } from '../config';
import { measureMachine } from '../machine';
import type { Accounts } from './accounts';
import { driverOf, listOf, problemWith, type FlagValues } from './settings';
import type { Terminal } from './terminal';

/** Fills in the settings that the command line left out: from a person's answers, or else with their defaults. */
export class Questions {
  readonly flags: FlagValues;
  /** The environment, with each secret that was typed under the variable that could have given it. */
  readonly env: NodeJS.ProcessEnv;

  constructor(
    given: { flags: FlagValues; env: NodeJS.ProcessEnv },
    private readonly accounts: Accounts,
    private readonly terminal: Terminal | undefined,
  ) {
    this.flags = new Map(given.flags);
    this.env = { ...given.env };
  }

  async askAll(): Promise<void> {
    for (const name of ['account', 'serve', 'serve-agents-of'])
      if (this.flags.has(name))
        await this.resolve(name).catch((cause: Error) => {
          throw new Error(`--${name}: ${cause.message}`, { cause });
        });
    await this.setting('account', "The bidder's atproto account (handle or DID)", undefined, 'accounts');
    const did = this.flags.get('account')?.at(-1);
    if (!did) return;
    await this.secret('password-file', PASSWORD_VARIABLE, 'An app password of that account', (password) =>
      this.accounts.checkSignIn(did, password),
    );
    await this.setting('serve', 'The accounts that may rent', this.accounts.nameOf(did), 'accounts');
    await this.setting('driver', 'The driver (qemu, digitalocean or sandbox)', DEFAULTS.driver);
    if (driverOf(this.flags) === 'digitalocean') return this.askForCloud();
    const memory = formatSize(measureMachine('/').memoryBytes * 0.75);
    await this.setting('total-mem', 'The memory for all guests together', memory);
  }

  /** The ceilings have no defaults, because they decide what the provider may be billed. */
  private async askForCloud(): Promise<void> {
    await this.secret('token-file', TOKEN_VARIABLE, 'A DigitalOcean API token');
    await this.setting('region', 'The region, such as fra1');
    await this.setting('max-droplets', 'The most droplets at once');
    await this.setting('max-price-per-hour', 'The most US dollars an hour for all droplets together');
  }

  private async setting(name: string, question: string, fallback?: string, kind?: 'accounts'): Promise<void> {
    if (this.flags.has(name)) return;
    const take = async (answer: string): Promise<void> => {
      this.flags.set(name, [answer || (fallback ?? '')]);
      if (kind) await this.resolve(name);
      const problem = problemWith(name, this.flags);
      if (problem) throw new Error(`It ${problem}.`);
    };
    if (this.terminal)
      await askUntil(this.terminal, `${question}${fallback ? ` [${fallback}]` : ''}: `, take);
    else if (fallback) this.flags.set(name, [kind ? await this.accounts.didOf(fallback) : fallback]);
  }

  private async secret(
    flag: string,
    variable: string,
    question: string,
    check?: (secret: string) => Promise<void>,
  ): Promise<void> {
    if (this.flags.has(flag) || this.env[variable]?.trim() || !this.terminal) return;
    const take = async (answer: string): Promise<void> => {
      if (!/^\P{Cc}{1,1024}$/u.test(answer)) throw new Error('It must have 1 to 1024 characters.');
      await check?.(answer);
      this.env[variable] = answer;
    };
    await askUntil(this.terminal, `${question} (not shown): `, take, 'secret');
  }

  /** Replaces the handles in a flag by DIDs, because a handle can pass to another owner. */
  private async resolve(name: string): Promise<void> {
    const texts = name === 'account' ? (this.flags.get(name)?.slice(-1) ?? []) : listOf(name, this.flags);
    const dids = new Set<string>();
    for (const text of texts) dids.add(await this.accounts.didOf(text));
    this.flags.set(name, [...dids]);
  }
}

async function askUntil(
  terminal: Terminal,
  question: string,
  take: (answer: string) => Promise<void>,
  secret?: 'secret',
): Promise<void> {
  for (;;) {
    const answer = await terminal.ask(question, secret);
    try {
      return await take(answer);
    } catch (error) {
      terminal.say((error as Error).message);
    }
  }
}
