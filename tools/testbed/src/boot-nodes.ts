// The part of making a hosting cluster that needs root.
import { readFileSync } from 'node:fs';
import { Sandbox, SYSTEM_PATH, type GuestSpec } from '@ebbtide/sandbox';

const { guestsDir, guests } = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8')) as {
  guestsDir: string;
  guests: { id: string; spec: GuestSpec }[];
};
process.env['PATH'] = SYSTEM_PATH;
process.umask(0o022);
for (const { id, spec } of guests) await new Sandbox(guestsDir, id).boot(spec);
process.exit(0);
