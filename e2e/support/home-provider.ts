import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureAccount } from '@ebbtide/local-stack';
import { Sandbox } from '@ebbtide/sandbox';
import { expect } from '@jest/globals';
import { asRoot, eventually, signalBidder, start } from './shell';
import { EBB, type Stack } from './stack';

/** Where the NAT offers its host's loopback interface. */
const ROUTER = '10.0.2.2';

function startAsRoot(...command: string[]) {
  const options = { timeoutMs: 1_800_000 };
  return process.getuid?.() === 0
    ? start(command[0]!, command.slice(1), options)
    : start('sudo', ['--', ...command], options);
}

/**
 * `ebb bidder` with no `url`, as on a machine at home: in a network namespace behind a NAT that forwards no port. The
 * namespace has routes to the stack only, so its guests have no way out either.
 */
export class HomeProvider {
  readonly stateDir;
  private readonly file;
  private bidder: ReturnType<typeof start> | undefined;
  private readonly helpers: ReturnType<typeof start>[] = [];
  private namespacePid = '';

  private constructor(
    private readonly stack: Stack,
    readonly did: string,
  ) {
    this.stateDir = join(stack.dir, 'home-provider');
    this.file = `${this.stateDir}.json`;
  }

  static async create(stack: Stack) {
    const account = await ensureAccount(stack.folder, stack.record, 'home');
    const provider = new HomeProvider(stack, account.did);
    const config = {
      account,
      serves: [stack.account],
      plcUrl: `http://${stack.network.address('plc')}`,
      allowedRanges: ['127.0.0.0/8'],
      stateDir: provider.stateDir,
      largestGuest: { cpus: 64, mem: '256G', disk: '500G' },
      driver: 'sandbox',
      sandbox: { cacheDir: stack.folder.run('guest-cache') },
    };
    writeFileSync(provider.file, JSON.stringify(config), { mode: 0o600 });
    return provider;
  }

  get log() {
    return `${this.bidder?.output.stdout}${this.bidder?.output.stderr}`;
  }

  async openNetwork() {
    const { network } = this.stack;
    // The stack's DID documents name its PDS as localhost, so those ports are relayed outwards through the NAT.
    const relay = `const net = require('net');
      for (const port of [${network.port('pds')}, ${network.port('plc')}])
        net.createServer((a) => require('stream').pipeline(a, net.connect(port, '${ROUTER}'), a, () => {})).listen(port, '127.0.0.1');
      console.log(process.pid)`;
    // The bidder finds its interfaces in /sys, which shows those of the namespace that mounted it.
    const script = `mount --rbind /sys/fs/cgroup "$0" && mount -t sysfs sysfs /sys && mount --rbind "$0" /sys/fs/cgroup &&
      ip link set lo up && exec "$@"`;
    const spare = `${this.stateDir}.cgroups`;
    mkdirSync(spare, { recursive: true });
    const holder = startAsRoot(
      'unshare',
      '--net',
      '--mount',
      'sh',
      '-c',
      script,
      spare,
      process.execPath,
      '-e',
      relay,
    );
    this.helpers.push(holder);
    await eventually(
      () => expect(holder.output).toEqual({ stdout: expect.stringMatching(/^\d+\n$/), stderr: '' }),
      15_000,
    );
    this.namespacePid = holder.output.stdout.trim();
    this.helpers.push(startAsRoot('slirp4netns', '--disable-dns', this.namespacePid, 'wan'));
    await eventually(() => this.inside('ip', 'link', 'set', 'wan', 'up'), 15_000);
    await this.inside('ip', 'address', 'add', '10.0.2.100/24', 'dev', 'wan');
    await this.inside('ip', 'route', 'add', network.bridgeAddress, 'via', ROUTER);
  }

  inside(...command: string[]) {
    return asRoot(...this.entering(), ...command);
  }

  async start() {
    this.bidder = startAsRoot(...this.entering(), EBB, 'bidder', '--config', this.file);
    await eventually(() => expect(this.log).toContain('Following a stream'), 30_000);
  }

  async kill() {
    await signalBidder('KILL', this.stateDir);
    await this.bidder?.done;
  }

  guests() {
    return Sandbox.all(join(this.stateDir, 'guests')).flatMap((guest) => guest.running() ?? []);
  }

  async remove() {
    try {
      if (this.bidder) await this.inside(EBB, 'bidder', 'stop', '--config', this.file);
    } finally {
      await Promise.all(this.helpers.map((helper) => helper.stop()));
    }
    await asRoot('rm', '-rf', this.stateDir);
  }

  private entering() {
    return ['nsenter', '--target', this.namespacePid, '--net', '--mount'];
  }
}
