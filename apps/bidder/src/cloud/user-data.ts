import { gzipSync } from 'node:zlib';
import { readCloudConfig } from '@ebbtide/sandbox';
import { dump } from 'js-yaml';

/** Room for the contract's other records and the token, which don't exist yet when the bidder bids. */
const RESERVE_BYTES = 8_192;

/** The requester's `#cloud-config` with the bidder's files added. Throws if the cloud would not take it. */
export function mergeUserData(userData: string, files: Record<string, string>, maxBytes: number): string {
  const theirs = readCloudConfig(userData) as Record<string, unknown>;
  const written = theirs['write_files'] ?? [];
  if (!Array.isArray(written)) throw new Error('write_files in user_data must be a list');
  const ours = Object.entries(files).map(([path, content]) => ({
    path,
    encoding: 'gz+b64',
    content: gzipSync(content).toString('base64'),
    permissions: '0600',
  }));
  const config = { ...theirs, write_files: [...(written as unknown[]), ...ours] };
  const merged = `#cloud-config\n${dump(config, { lineWidth: -1 })}`;
  const excess = Buffer.byteLength(merged) - maxBytes;
  if (excess <= 0) return merged;
  throw new Error(`user_data is about ${excess} bytes too large for the cloud, with the bidder's files`);
}

/** The bidder's files hold the request, and therefore a second copy of its user data. */
export function whyUserDataUnfit(userData: string, maxBytes: number): string | undefined {
  try {
    mergeUserData(userData, { '/request': JSON.stringify(userData) }, maxBytes - RESERVE_BYTES);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}
