import { randomBytes } from 'node:crypto';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { ensureAccount } from '@ebbtide/local-stack';
import { debianImagePath } from '@ebbtide/qemu';
import { listen } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { expect } from '@jest/globals';
import { runBesideStack } from '../support/scenario';
import { asRoot, ROOT, sh } from '../support/shell';
import type { Stack } from '../support/stack';
import type { VmOrder } from './boot-vm';
import { SLOW_MS } from './patient-stack';

const SHARED = '/var/cache/provider/images';
const STARTED = 'Following a stream';

/** Prints the machine's state whenever it changes. */
const REPORT = `while sleep 2; do
  now="$(cat /proc/1/comm) $(stat -f -c %T /sys/fs/cgroup)"
  for guest in /sys/fs/cgroup/sandbox-*; do [ ! -d $guest ] || now="$now guest:$(cat $guest/memory.max)"; done
  [ "$now" = "$last" ] || echo "state <$now>"
  last=$now
done`;

/** A provider's machine with Debian's defaults, as a VM that reaches only the stack. It runs a bidder of sandboxes. */
export class ProviderVm {
  private readonly id = randomBytes(6).toString('hex');
  private readonly relays: Server[] = [];
  /** Among the bidders' guests, so that the stack ends the VM when it goes down. */
  private readonly guestsDir;
  /** The stack's DID documents name its PDS as localhost, so these are relayed from the VM's loopback to the host's. */
  private readonly ports;

  constructor(private readonly stack: Stack) {
    this.guestsDir = stack.folder.data('bidders/provider-vm/guests');
    this.ports = [stack.network.port('pds'), stack.network.port('plc')];
  }

  /** Resolves to the bidder's DID once it follows the stack's account. */
  async start() {
    const { folder, network, record, dir } = this.stack;
    const host = network.bridgeAddress;
    for (const port of this.ports) {
      const relay = createServer((socket) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {}));
      this.relays.push(relay);
      await listen(relay, { host, port });
    }
    const account = await ensureAccount(folder, record, 'provider-vm');
    const order: VmOrder = {
      guestsDir: this.guestsDir,
      id: this.id,
      image: debianImagePath(),
      cacheDir: await this.share(),
      spec: {
        ...{ cpus: 2, memoryMiB: 6_144, diskMiB: 30_720 },
        userData: this.userData(account),
        files: {},
        notes: { role: 'provider' },
        bridge: folder.bridge,
        address: host.replace(/1$/, '250'),
        firewall: { egress: false, host, open: [network.servicesOnBridge], closed: [], nameservers: [] },
      },
      until: STARTED,
      timeoutMs: SLOW_MS,
    };
    const file = join(dir, 'provider-vm.json');
    writeFileSync(file, JSON.stringify(order), { mode: 0o600 });
    expect(await runBesideStack('e2e/qemu/boot-vm.ts', [file], 2 * SLOW_MS)).toContain(STARTED);
    return account.did;
  }

  console() {
    return asRoot('cat', join(this.guestsDir, this.id, 'console.log'));
  }

  /** Its process 1, the file system of its cgroups, and the memory limit of each sandbox's cgroup. */
  async state() {
    return [...(await this.console()).matchAll(/state <(.*)>/g)].at(-1)?.[1];
  }

  closeRelays() {
    for (const relay of this.relays) relay.close();
  }

  /** The image has neither Node nor slirp4netns, so the VM gets this machine's. */
  private async share() {
    const cacheDir = join(this.stack.dir, 'provider-vm');
    const { slirp4netns } = await ensureStackPrograms();
    const libraries =
      (await sh('ldd', [slirp4netns])).match(/(?<==> )\S+\/lib(slirp|glib|seccomp)\S+/g) ?? [];
    const links = {
      cache: this.stack.folder.run('guest-cache'),
      'bidder.mjs': join(ROOT, 'dist/bidder/main.js'),
      slirp4netns,
      ...Object.fromEntries(libraries.map((path) => [`lib/${basename(path)}`, path])),
    };
    for (const [name, target] of Object.entries(links)) {
      const link = join(cacheDir, 'images', name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(target, link);
    }
    return cacheDir;
  }

  private userData(account: object) {
    const { network } = this.stack;
    const config = {
      account,
      serves: [this.stack.account],
      plcUrl: `http://${network.address('plc')}`,
      allowedRanges: ['127.0.0.0/8'],
      driver: 'sandbox',
      sandbox: { cacheDir: `${SHARED}/cache` },
    };
    const relay = `const net = require('net');
      for (const port of [${this.ports.join()}])
        net.createServer((a) => require('stream').pipeline(a, net.connect(port, '${network.bridgeAddress}'), a, () => {})).listen(port, '127.0.0.1');
      console.log()`;
    const script = `set -- ${SHARED}/cache/sha256/*/bin/node
(${REPORT}) &
$1 /root/relay.cjs | { read -r _ && $1 ${SHARED}/bidder.mjs /root/bidder.json; systemctl poweroff; }`;
    const files = {
      '/root/bidder.json': JSON.stringify(config),
      '/root/relay.cjs': relay,
      '/root/provider.sh': script,
      '/usr/local/bin/slirp4netns': `#!/bin/sh\nLD_LIBRARY_PATH=${SHARED}/lib exec ${SHARED}/slirp4netns "$@"\n`,
    };
    return `#cloud-config\n${JSON.stringify({
      write_files: Object.entries(files).map(([path, content]) => ({ path, content, permissions: '0700' })),
      runcmd: [
        // A login prompt would hang up the console that the bidder logs to.
        'systemctl mask --now serial-getty@ttyS0.service',
        `systemd-run --unit=provider sh -c 'sh /root/provider.sh >/dev/ttyS0 2>&1'`,
      ],
    })}`;
  }
}
