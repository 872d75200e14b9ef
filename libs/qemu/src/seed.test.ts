import { describe, expect, it } from '@jest/globals';
import { load, YAML11_SCHEMA } from 'js-yaml';
import { seedFiles } from './seed';

const firewall = { egress: false, host: '10.214.0.1', open: [], closed: [], nameservers: [] };
const AWKWARD = "é\r\n--next-part--\n\n'$(x)': yes\n";
const yaml = (text?: string): any => load(text!, { schema: YAML11_SCHEMA });

function partsOf(changes: object = {}) {
  const spec = {
    userData: `#cloud-config\n# ${AWKWARD}`,
    files: { '/root/a: b': AWKWARD },
    firewall,
    ...changes,
  };
  const parts = seedFiles('012345670123', spec)['user-data']!.split('\n--next-part').slice(1, -1);
  return parts.map((part) => Buffer.from(part.split('\n\n')[1]!, 'base64').toString());
}

describe('the seed', () => {
  it("holds the requester's user data byte for byte, and then the bidder's files, for root alone", () => {
    const [theirs, ours, ...more] = partsOf();
    expect([theirs, more]).toEqual([`#cloud-config\n# ${AWKWARD}`, []]);
    expect(yaml(ours).write_files).toEqual([
      {
        path: '/root/a: b',
        encoding: 'b64',
        content: Buffer.from(AWKWARD).toString('base64'),
        permissions: '0600',
      },
    ]);
  });

  it('mounts a cache only if there is one', () => {
    expect(yaml(partsOf()[1]).bootcmd).toBeUndefined();
    expect(yaml(partsOf({ cacheDisk: '/disk' })[1]).bootcmd).toEqual([
      expect.stringContaining('/var/cache/provider'),
    ]);
  });

  it('keeps an id and a hardware address from being read as numbers', () => {
    const files = seedFiles('012345670123', { userData: '', files: {}, firewall });
    expect(yaml(files['meta-data'])['instance-id']).toBe('012345670123');
    expect(yaml(files['network-config']).ethernets.eth0.match.macaddress).toBe('52:54:00:00:01:02');
  });
});
