import * as fs from 'node:fs';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { dump } from 'js-yaml';
import { CACHE_LABEL } from './cache-disk';
import type { VmSpec } from './spec';
import { LINK, nameserversOf } from './firewall';

/** The MIME boundary. It can't occur in the parts, because base64 has no hyphen. */
const BOUNDARY = 'next-part';
const CACHE = '/var/cache/provider';

/** cloud-init reads YAML 1.1, and `dump` quotes every string that it could misread. */
const yaml = (value: object): string => dump(value, { lineWidth: -1 });

/** The files of cloud-init's NoCloud source. */
export function seedFiles(
  id: string,
  { userData, files, cacheDisk, firewall }: Pick<VmSpec, 'userData' | 'files' | 'cacheDisk' | 'firewall'>,
): Record<string, string> {
  const ours = {
    // Otherwise these lists would replace the requester's.
    merge_how: 'list(append)+dict(no_replace,recurse_list)+str()',
    write_files: Object.entries(files).map(([path, content]) => ({
      path,
      encoding: 'b64',
      content: Buffer.from(content).toString('base64'),
      permissions: '0600',
    })),
    ...(cacheDisk && { bootcmd: [`mkdir -p ${CACHE} && mount -t iso9660 -o ro -L ${CACHE_LABEL} ${CACHE}`] }),
  };
  const addresses = nameserversOf(firewall);
  const eth0 = {
    match: { macaddress: LINK.mac },
    'set-name': 'eth0',
    addresses: [`${LINK.guest}/${LINK.prefix}`],
    routes: [{ to: '0.0.0.0/0', via: LINK.router }],
    ...(addresses.length > 0 && { nameservers: { addresses } }),
  };
  return {
    'meta-data': yaml({ 'instance-id': id, 'local-hostname': `guest-${id}` }),
    'network-config': yaml({ version: 2, ethernets: { eth0 } }),
    'user-data': multipart([userData, `#cloud-config\n${yaml(ours)}`]),
  };
}

function multipart(configs: string[]): string {
  const parts = configs.map(
    (config) => `--${BOUNDARY}
Content-Type: text/cloud-config; charset="utf-8"
Content-Transfer-Encoding: base64

${Buffer.from(config)
  .toString('base64')
  .replace(/.{76}(?=.)/g, '$&\n')}
`,
  );
  return `Content-Type: multipart/mixed; boundary="${BOUNDARY}"\nMIME-Version: 1.0\n\n${parts.join('')}--${BOUNDARY}--\n`;
}

/** Returns the disk's path in the folder. */
export async function writeSeedDisk(folder: string, files: Record<string, string>): Promise<string> {
  const [source, disk] = [join(folder, 'seed'), join(folder, 'seed.iso')];
  fs.mkdirSync(source);
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(join(source, name), content);
  await run('genisoimage', ['-quiet', '-R', '-J', '-V', 'cidata', '-o', disk, source]);
  fs.rmSync(source, { recursive: true });
  return disk;
}
