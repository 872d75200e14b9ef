import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureAccount, MAX_BIDDERS } from '@ebbtide/local-stack';
import { Sandbox } from '@ebbtide/sandbox';
import { isListening } from '@ebbtide/sockets';
import { expect } from '@jest/globals';
import { asRoot, eventually, signalBidder } from './shell';
import { EBB, type Stack } from './stack';

/** `ebb bidder`, run as a provider runs it, with an account of its own on the stack's PDS. */
export class Provider {
  /** As if a proxy stood in front. It has no port, because the PDS issues no token for a did:web with one. */
  static readonly URL = 'http://localhost';
  readonly port;
  readonly stateDir;
  /** Resolves to the output if the bidder ends with status 0. */
  exited: Promise<string> = Promise.resolve('');

  private constructor(
    stack: Stack,
    readonly did: string,
    private readonly file: string,
  ) {
    this.port = stack.network.bidderPort(MAX_BIDDERS - 1);
    this.stateDir = join(stack.dir, 'provider');
  }

  static async create(stack: Stack, serves: string) {
    const { did, appPassword } = await ensureAccount(stack.folder, stack.record, 'provider');
    const provider = new Provider(stack, did, join(stack.dir, 'provider.yaml'));
    writeFileSync(`${provider.file}.password`, `${appPassword}\n`, { mode: 0o600 });
    writeFileSync(
      provider.file,
      `account:
  did: ${did}
  appPasswordFile: ${provider.file}.password
url: ${Provider.URL}
serves: [${serves}]
listen: {host: 127.0.0.1, port: ${provider.port}}
plcUrl: http://${stack.network.address('plc')}
allowedRanges: [127.0.0.0/8]
stateDir: ${provider.stateDir}
capacity: {guests: 2}
driver: sandbox
sandbox: {egress: false}
`,
    );
    return provider;
  }

  run(...args: string[]) {
    return asRoot(EBB, 'bidder', ...args, '--config', this.file);
  }

  async start(...flags: string[]) {
    this.exited = this.run(...flags);
    const listening = eventually(
      async () => expect(await isListening({ host: '127.0.0.1', port: this.port })).toBe(true),
      20_000,
    );
    await Promise.race([this.exited, listening]);
  }

  async signal(name: 'INT' | 'KILL') {
    await signalBidder(name, this.stateDir);
    return name === 'KILL' ? this.exited.catch(() => '') : this.exited;
  }

  guests() {
    return Sandbox.all(join(this.stateDir, 'guests')).flatMap((guest) => guest.running() ?? []);
  }

  async remove() {
    await this.run('stop');
    await asRoot('rm', '-r', this.stateDir);
  }
}
