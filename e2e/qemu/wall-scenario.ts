// Runs as root in a network namespace that the test made, which stands for the provider's machine. Two more
// stand for another guest, and for the LAN with the internet behind it. Every address that is called is one
// of their listeners. It prints which of them answered the host, and which a VM.
import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { run } from '@ebbtide/processes';
import { hostRanges, inspectImage, qemuVersion, Vm } from '@ebbtide/qemu';
import { createBridge } from '@ebbtide/sandbox';
import { listen } from '@ebbtide/sockets';

const BRIDGE = '10.213.0.1';
const LISTENERS = {
  host: {
    issuer: `${BRIDGE}:8471`,
    'host on the bridge': `${BRIDGE}:8080`,
    'host on the LAN': '192.168.7.2:8080',
    "host's public address": '192.0.2.2:8080',
  },
  neighbour: { 'another guest': '10.213.0.3:8080' },
  outside: {
    LAN: '192.168.7.1:8080',
    'allowed port on the LAN': '192.168.7.1:8443',
    'LAN with public addresses': '192.0.2.1:8080',
    internet: '198.51.100.7:8080',
    resolver: '192.168.7.1:53',
  },
};
const split = (target: string) => target.split(':') as [string, string];

async function answerAt(targets: Record<string, string>) {
  for (const [host, port] of Object.values(targets).map(split)) {
    const server = createServer((socket) => socket.on('error', () => undefined).end('!'));
    await listen(server, { host, port: Number(port) });
    const socket = createSocket('udp4', (_, from) => socket.send('!', from.port, from.address));
    await once(socket.bind(Number(port), host), 'listening');
  }
}

/** Prints a line with the name and protocol of each target that answers. */
function probeScript(targets: Record<string, string>) {
  const probes = Object.entries(targets).flatMap(([name, target]) =>
    ['tcp', 'udp'].map(
      (protocol) =>
        `[ "$(timeout 20 bash -c 'exec 3<>/dev/${protocol}/${split(target).join('/')}; echo >&3; head -c1 <&3' 2>/dev/null)" != '!' ] || found="$found,${name} ${protocol}"`,
    ),
  );
  return ['found=', ...probes, 'echo "answered$found."'].join('\n');
}

const answersIn = (text: string) =>
  [...text.matchAll(/answered(.*)\./g)].map(([, names]) => names!.split(',').slice(1));
const ip = (commands: string[], pid = process.pid) =>
  run('nsenter', ['-t', String(pid), '-n', 'ip', '-batch', '-'], { input: `${commands.join('\n')}\n` });

/** A namespace that is wired to this one, with its listeners. It goes when this process does. */
async function addNamespace(name: 'neighbour' | 'outside', addresses: string[], folder: string) {
  const script = 'echo && read -r _ && exec "$@"';
  const command = [process.execPath, process.argv[1]!, folder, name];
  const child: ChildProcess = spawn('unshare', ['--net', 'sh', '-c', script, 'sh', ...command]);
  await once(child.stdout!, 'data');
  await ip([`link add ${name} type veth peer name eth0 netns ${child.pid}`, `link set ${name} up`]);
  await ip([...addresses.map((address) => `address add ${address} dev eth0`), 'link set eth0 up'], child.pid);
  child.stdin!.write('\n');
  await once(child.stdout!, 'data');
}

async function main(folder: string, image: string) {
  await createBridge('guests', BRIDGE);
  await addNamespace('neighbour', ['10.213.0.3/24'], folder);
  await addNamespace('outside', ['192.168.7.1/24', '192.0.2.1/24', '198.51.100.7/32'], folder);
  await ip([
    'link set lo up',
    'link set neighbour master guests',
    'address add 192.168.7.2/24 dev outside',
    'address add 192.0.2.2/24 dev outside',
    'route add default via 192.168.7.1',
  ]);
  await answerAt(LISTENERS.host);
  writeFileSync(join(folder, 'resolv.conf'), 'nameserver 192.168.7.1\n');
  await run('mount', ['--bind', join(folder, 'resolv.conf'), '/etc/resolv.conf']);
  const targets = { ...LISTENERS.host, ...LISTENERS.neighbour, ...LISTENERS.outside };
  const [fromHost] = answersIn(await run('sh', ['-c', probeScript(targets)]));

  const raw = join(folder, 'cloud,image.raw');
  await run('qemu-img', ['convert', '-O', 'raw', image, raw]);
  const probe = probeScript({ ...targets, 'resolver by NAT': '198.18.0.3:53' });
  const bootcmd = [`while sleep 1; do\n${probe}\ndone >/dev/ttyS0`];
  const open = [LISTENERS.host.issuer, '192.168.7.1:8400-8499', '10.213.0.3'];
  const firewall = { egress: true, host: BRIDGE, open, closed: await hostRanges(), nameservers: [] };
  const vm = new Vm(folder, randomBytes(6).toString('hex'));
  const rounds = () => answersIn(readFileSync(join(folder, vm.id, 'console.log'), 'utf8'));
  const round = async (index: number) => {
    await pollUntil(() => rounds().length > index || !vm.running(), { timeoutMs: 450_000, intervalMs: 500 });
    return rounds()[index] ?? vm.console();
  };
  try {
    const size = { cpus: 1, memoryMiB: 256, diskMiB: 1_024 };
    const userData = `#cloud-config\n${JSON.stringify({ bootcmd })}`;
    await vm.boot(
      { ...size, userData, files: { '/root/file': '' }, bridge: 'guests', address: '10.213.0.2', firewall },
      { image: await inspectImage(raw), accelerator: 'tcg', version: await qemuVersion() },
    );
    const withEgress = await round(0);
    await vm.setFirewall({ ...firewall, egress: false });
    // The round that is under way began before the change.
    return { fromHost, withEgress, withoutEgress: await round(rounds().length + 1) };
  } finally {
    await vm.end();
  }
}

process.env['PATH'] = '/usr/sbin:/usr/bin:/sbin:/bin';
const [folder, role] = process.argv.slice(2) as [string, string];
if (role === 'neighbour' || role === 'outside') {
  await answerAt(LISTENERS[role]);
  process.stdout.write('\n');
  await once(process.stdin.resume(), 'end');
} else process.stdout.write(JSON.stringify(await main(folder, role)));
process.exit(0);
