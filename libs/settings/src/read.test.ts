import { tmpdir } from 'node:os';
import { describe, expect, it } from '@jest/globals';
import { homeNamespace } from '@ebbtide/sdk';
import { checkSettings, readSettings, SettingsError, type Environment } from './read';

function faults(env: Environment): string {
  try {
    checkSettings(env);
  } catch (error) {
    if (error instanceof SettingsError) return error.message;
  }
  throw new Error('The settings were not refused.');
}

describe('settings', () => {
  it('are trimmed and converted, and fall back when blank', () => {
    const env = {
      EBBTIDE_LISTEN: ' [::1]:80\n',
      EBBTIDE_SCALE_HOLD: '0',
      EBBTIDE_SCALE_MAX_NODES: ' ',
      EBBTIDE_ALLOWED_RANGES: '10.0.0.0/8, ::1/128,',
      OTHER: 'x',
    };
    expect(readSettings(env, ['listen', 'scaleHoldMs', 'scaleMaxNodes', 'allowedRanges'])).toEqual({
      listen: { host: '::1', port: 80 },
      scaleHoldMs: 0,
      scaleMaxNodes: 10,
      allowedRanges: ['10.0.0.0/8', '::1/128'],
    });
  });

  it('have the stated defaults', () => {
    const defaults = {
      join: 'all',
      scaleHoldMs: 120_000,
      scaleMaxNodes: 10,
      joinGraceMs: 60_000,
      lossGraceMs: 60_000,
      bootTimeoutMs: 600_000,
      sleepAfterMs: 600_000,
      storeLimit: 256 * 2 ** 20,
      backupEveryMs: 86_400_000,
      backupKeep: 7,
    };
    expect(readSettings({}, Object.keys(defaults) as (keyof typeof defaults)[])).toEqual(defaults);
    expect(readSettings({}, ['shapes']).shapes).toHaveLength(3);
  });

  it.each([
    ['90s', 90_000],
    ['1h30m', 5_400_000],
    ['500ms', 500],
  ])('read the duration %s as Go does', (text, ms) => {
    expect(readSettings({ EBBTIDE_SCALE_HOLD: text }, ['scaleHoldMs']).scaleHoldMs).toBe(ms);
  });

  it.each([
    ['never', 0],
    ['0', 0],
    ['1m', 60_000],
  ])('read the backup interval %s', (text, backupEveryMs) => {
    expect(readSettings({ EBBTIDE_BACKUP_EVERY: text }, ['backupEveryMs'])).toEqual({ backupEveryMs });
  });

  it.each([
    ['*', 'all'],
    ['', 'none'],
    [' ', 'none'],
    ['did:web:a.test/mine', { namespace: homeNamespace('did:web:a.test'), name: 'mine' }],
    [`${homeNamespace('did:web:a.test')}/mine`, { namespace: homeNamespace('did:web:a.test'), name: 'mine' }],
  ])('join %j', (text, join) => {
    expect(readSettings({ EBBTIDE_JOIN: text }, ['join'])).toEqual({ join });
  });

  it('report all errors at once', () => {
    expect(() =>
      readSettings({ EBBTIDE_NOPE: '1', EBBTIDE_SCALE_HOLD: '5' }, ['listen', 'scaleHoldMs']),
    ).toThrow(
      /EBBTIDE_NOPE is not a setting.*\n.*EBBTIDE_LISTEN is required.*\n.*EBBTIDE_SCALE_HOLD="5" must be a duration/,
    );
  });

  it('guess at a misspelt name only when one is close', () => {
    expect(faults({ EBBTIDE_SCALE_HLOD: '1s' })).toContain('Did you mean EBBTIDE_SCALE_HOLD?');
    expect(faults({ EBBTIDE_SOMETHING_ELSE_ENTIRELY: '1' })).not.toContain('Did you mean');
  });

  it.each([
    ['SCALE_MAX_NODES', '0', 'a whole number from 1'],
    ['SCALE_MAX_NODES', '1e2', 'a whole number from 1'],
    ['NODE_BOOT_TIMEOUT', '0s', 'but not 0'],
    ['LOG_LEVEL', 'loud', 'one of debug'],
    ['LISTEN', 'host:65536', 'a host and a port'],
    ['PUBLIC_URL', 'http://a.test', 'https://'],
    ['PUBLIC_URL', 'https://a.test/path', 'no path'],
    ['MARKET_STREAMS', 'jetstream.test/subscribe', 'a wss, ws, https or http URL'],
    ['STATE_DIR', 'state', 'an absolute path'],
    ['CONTROL_PLANE_PORTS', '9-1', 'a range of ports'],
    ['ACCOUNTS', 'did:web:a.test,bob', 'each entry must be a did:plc'],
    ['MARKET_ADVERTISE_ADDRESS', '127.0.0.1', 'an IPv4 address that is public'],
    ['MARKET_ADVERTISE_ADDRESS', '10.96.0.1', 'an IPv4 address that is public'],
    ['SCALE_HOLD', '-1s', 'a duration from 0'],
    ['NODE_DISK', '255Mi', 'from 256Mi to 64Ti'],
    ['SCALE_PODS_PER_NODE', '0', 'a whole number from 1'],
    ['NODE_JOIN_GRACE', '0', 'but not 0'],
    ['NODE_LOSS_GRACE', '0', 'but not 0'],
    ['MARKET_RELEASE_TIMEOUT', '0', 'but not 0'],
    ['MARKET_DENY_BIDDER_DIDS', 'did:web:a.test did:web:b.test', 'a comma-separated list'],
    ['KUBE_SCHEDULER', 'kube-scheduler', 'the absolute path of a program'],
    ['STORE_ENDPOINT', 'http://etcd:2379', 'https://'],
    ['JOIN', 'mine', "one cluster's key"],
    ['JOIN', 'default/mine', "one cluster's key"],
    ['JOIN', 'did:web:a.test/a,did:web:a.test/b', "one cluster's key"],
    ['SLEEP_AFTER', '0', 'from 1s'],
    ['WAKE_CONCURRENCY', '0', 'from 1 to 1000'],
    ['STORE_LIMIT', '7Mi', 'from 8Mi'],
    ['STORE_LIMIT', '256MB', 'such as 256Mi'],
    ['BACKUP_DIR', 'backups', 'an absolute path'],
    ['BACKUP_EVERY', '59s', 'from 1m'],
    ['DISK_RESERVE', '0', 'from 1Mi to 1Pi'],
    ['QUOTA_VOLUMES', '50GB', 'from 1Mi to 1Pi'],
    ['BACKUP_KEEP', '0', 'from 1 to 100'],
    ['BOOTSTRAP', '/no/such/file', 'a file that can be read'],
    ['AUDIT_POLICY', '/no/such/file', 'a file that can be read'],
    ['KUBE_VERSIONS_DIR', '/no/such/folder', 'a folder that can be read'],
    ['TLS_KEY', '/no/such/file', 'a file that can be read'],
  ])('refuse %s=%s, and say what would be right', (name, value, hint) => {
    const message = faults({ [`EBBTIDE_${name}`]: value });
    expect(message).toContain(`EBBTIDE_${name}="${value}"`);
    expect(message).toContain(hint);
  });

  it.each(['NODE_BUNDLE', 'KUBE_APISERVER', 'TLS_CERT', 'SHAPES'])('refuse a folder for %s', (name) => {
    expect(faults({ [`EBBTIDE_${name}`]: tmpdir() })).toContain('must be the absolute path of a');
  });

  it.each([
    ['NATS_URL', 'nats://user:hunter2@host:4222'],
    ['NATS_URL', 'user:hunter2@host:4222'],
    ['MARKET_STREAMS', 'wss://user:hunter2@a.test/subscribe'],
    ['NATS_URL', 'nats://user:hunter2@x@host'],
    ['STORE_ENDPOINT', 'https://host/?token=hunter2'],
    ['NATS_TOKEN', 'hunter2'.repeat(10_000)],
    ['NATS_TOKN', 'hunter2'],
    ['TLS_KEY', 'hunter2'],
    ['STORE_CA_KEY', 'hunter2'],
    ['HOST_KUBECONFIG', '{"users":[{"user":{"token":"hunter2"}}]}'],
    ['TLS_CERT', '-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----'],
  ])('never show a secret in %s (case %#)', (name, value) => {
    const message = faults({ [`EBBTIDE_${name}`]: value });
    expect(message).toContain(name);
    expect(message).not.toContain('hunter2');
  });
});
