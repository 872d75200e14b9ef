import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { join } from 'node:path';
import { etcdctl, etcdRootFlags } from '@ebbtide/local-stack';
import type { Stack } from './stack';

/**
 * Reads a prefix with the etcd certificate in a control plane's folder. It speaks gRPC, as the API server
 * does, because etcd's JSON gateway takes no certificate for a user. The answer comes back undecoded.
 */
export async function etcdRange(stack: Stack, folder: string, prefix: string) {
  const [cert, key] = ['etcd.crt', 'etcd.key'].map((name) => readFileSync(join(folder, name)));
  const session = connect(`https://${stack.network.address('etcd')}`, {
    ca: stack.record.etcdCa.cert,
    cert,
    key,
  });
  const field = (number: number, text: string) => [(number << 3) | 2, text.length, ...Buffer.from(text)];
  const message = [...field(1, prefix), ...field(2, prefix.replace(/\/$/, '0'))];
  const call = session.request({
    ':method': 'POST',
    ':path': '/etcdserverpb.KV/Range',
    'content-type': 'application/grpc',
    te: 'trailers',
  });
  let error: unknown;
  let data = '';
  for (const event of ['response', 'trailers'])
    call.on(event, (headers) => (error ||= headers['grpc-message']));
  call.end(Buffer.from([0, 0, 0, 0, message.length, ...message]));
  for await (const chunk of call.setEncoding('latin1')) data += chunk;
  session.close();
  return { error, data };
}

/** The name of every key in the stack's etcd. */
export async function etcdKeys(stack: Stack) {
  const flags = await etcdRootFlags(stack.record, join(stack.dir, 'etcd-root'));
  return (await etcdctl(['get', '', '--from-key', '--keys-only', ...flags])).split('\n').filter(Boolean);
}
