import { readFileSync } from 'node:fs';
import { GatewayClient, messageOf } from '@ebbtide/sdk';

/** The gateway that the environment names, or else this checkout's own local stack. */
export async function connect(env = process.env): Promise<GatewayClient> {
  const { EBB_URL: url, EBB_TOKEN: token, EBB_CA_FILE: caFile } = env;
  if (url) return clientOf({ url, token, caFile });
  const { readSession, StackFolder } = await import('@ebbtide/local-stack');
  const session = readSession(new StackFolder());
  if (!session)
    throw new Error('Not signed in. Start a stack with `ebb local up`, and run: eval "$(ebb local env)"');
  return clientOf({ ...session, token: token ?? session.token });
}

export function clientOf({
  url,
  token,
  caFile,
}: {
  url: string;
  token?: string;
  caFile?: string;
}): GatewayClient {
  if (URL.parse(url)?.protocol !== 'https:') throw new Error('EBB_URL must be an https:// URL.');
  if (!token || !/^[\x21-\x7e]+$/.test(token))
    throw new Error('EBB_TOKEN must be a token, as `ebb local env` prints it.');
  try {
    return new GatewayClient({ url, token, ca: caFile ? readFileSync(caFile, 'utf8') : undefined });
  } catch (cause) {
    throw new Error(`EBB_CA_FILE must be a file that can be read. Is its stack up? ${messageOf(cause)}`, {
      cause,
    });
  }
}
