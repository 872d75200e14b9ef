import { run } from '@ebbtide/processes';
import { parseCloudConfig } from '@ebbtide/sandbox';
import { describe, expect, it } from '@jest/globals';
import { GUEST } from './layout';
import { renderUserData } from './user-data';

const HASH = 'a'.repeat(64);
const BUNDLE = { sha256: 'b'.repeat(64), parts: [{ sha256: HASH, length: 1, late: false }] };

describe.each([undefined, '-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----\n'])(
  'user data (case %#)',
  (ca) => {
    const boot = {
      gateway: 'https://[::1]:8443',
      claimUid: 'uid',
      audience: 'api://ATProto?actx=did:web:a',
      ca,
    };
    const files = () => parseCloudConfig(renderUserData(boot, BUNDLE)).write_files;

    it('is a cloud-config that hands the agent what it needs', () => {
      expect(JSON.parse(files().find(({ path }) => path === GUEST.boot)!.content)).toEqual(boot);
      expect(files().find(({ path }) => path.endsWith('.pem'))?.content).toBe(ca);
    });

    it('has a well-formed script that fetches the bundle by its hash', async () => {
      const script = files().find(({ path }) => path.endsWith('.sh'))!.content;
      await run('sh', ['-n'], { input: script });
      expect(script).toContain(`'${boot.gateway}/v1/nodes/bundles/'$1`);
      expect(script).toContain(`fetch_parts ${HASH}`);
      expect(script.includes('--cacert')).toBe(ca !== undefined);
    });
  },
);
