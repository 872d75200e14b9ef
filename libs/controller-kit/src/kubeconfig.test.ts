import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { load as loadYaml, YAML11_SCHEMA } from 'js-yaml';
import { loadKubeconfig, renderKubeconfig } from './kubeconfig';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function load(text: string) {
  writeFileSync(join(folder, 'config'), text);
  return loadKubeconfig(join(folder, 'config'));
}
const server = 'https://gateway.test/clusters/a/b';

describe('kubeconfigs', () => {
  it.each([
    { server, token: 'a.b.c' },
    { server, ca: 'ca\n', cert: 'cert\n', key: 'key\n' },
  ])('are read back as they were written: %j', (access) => {
    expect(load(renderKubeconfig('shop', access))).toEqual(access);
  });

  it.each(['no', 'on', 'null', '123', '1e3'])('keep the name %s a string in YAML 1.1', (name) => {
    expect(
      (loadYaml(renderKubeconfig(name, { server }), { schema: YAML11_SCHEMA }) as any)['current-context'],
    ).toBe(name);
  });

  it("may end the server's URL in a slash, as kubectl allows", () => {
    expect(load(renderKubeconfig('a', { server: `${server}/` })).server).toBe(server);
  });

  it('may name files beside them', () => {
    writeFileSync(join(folder, 'ca.pem'), 'from a file');
    const text = renderKubeconfig('a', { server, ca: 'x' }).replace(/-data: .*/, ': ca.pem');
    expect(load(text).ca).toBe('from a file');
  });

  it('are read by their current context, with its token file and server name', () => {
    const config = {
      'current-context': 'b',
      contexts: ['a', 'b'].map((name) => ({ name, context: { cluster: name, user: name } })),
      clusters: [{ name: 'a' }, { name: 'b', cluster: { server, 'tls-server-name': 'kubernetes' } }],
      users: [
        { name: 'a', user: { token: 'other' } },
        { name: 'b', user: { tokenFile: 'token' } },
      ],
    };
    expect(load(JSON.stringify(config))).toEqual({
      server,
      serverName: 'kubernetes',
      tokenFile: join(folder, 'token'),
    });
  });

  it.each(['', 'current-context: absent'])('are refused without a server: %j', (text) => {
    expect(() => load(text)).toThrow('no current context with a server');
  });
});
