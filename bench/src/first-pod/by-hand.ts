// One round of the baseline. It is a program of its own because booting a guest needs root.
import { readFileSync, writeFileSync } from 'node:fs';
import { KubeClient, Nodes, type KubeAccess } from '@ebbtide/controller-kit';
import { Sandbox, type GuestSpec } from '@ebbtide/sandbox';
import { SYSTEM_FOLDERS } from '@ebbtide/toolchain';
import { timePod } from './timed-pod';

export interface Round {
  access: KubeAccess;
  name: string;
  guestsDir: string;
  guestId: string;
  guest: GuestSpec;
}

process.env['PATH'] = SYSTEM_FOLDERS.join(':');
const [file = ''] = process.argv.slice(2);
const { access, name, guestsDir, guestId, guest } = JSON.parse(readFileSync(file, 'utf8')) as Round;
const api = new KubeClient(access);
const sandbox = new Sandbox(guestsDir, guestId);
try {
  writeFileSync(file, JSON.stringify(await timePod(api, name, () => sandbox.boot(guest))));
} finally {
  await sandbox.end();
  await api.delete(Nodes, { name });
  api.close();
}
