import { request } from 'node:https';
import { createSecureContext } from 'node:tls';
import { NODE_IMAGES_PATH } from '@ebbtide/sdk';
import type { TunnelTarget } from '@ebbtide/tunnel';
import { streamAnswer } from '@ebbtide/volumes';
import type { OpenAtGateway } from './cluster-images';

const SILENCE_LIMIT_MS = 60_000;

export function imageGateway(target: TunnelTarget): OpenAtGateway {
  const { host, port } = target;
  // The gateway tells this connection from a tunnel because it offers no ALPN protocol.
  const tls = { host, port, secureContext: createSecureContext(target), ALPNProtocols: [], agent: false };
  return (digest = '') =>
    streamAnswer(request({ ...tls, path: NODE_IMAGES_PATH + digest, timeout: SILENCE_LIMIT_MS }).end());
}
