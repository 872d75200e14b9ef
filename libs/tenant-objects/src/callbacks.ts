// These hosts do not exist. The gateway's egress proxy recognises them, and answers a tenant API server's call itself.
export const STORAGE_WEBHOOK_ADDRESS = 'storage-cap.ebbtide.invalid:80';
export const AUDIT_ADDRESS = 'audit.ebbtide.invalid:80';

/** For a webhook that the egress proxy serves itself. The stream to the proxy has mutual TLS already. */
export function webhookKubeconfig(address: string): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'gateway', cluster: { server: `http://${address}` } }],
    contexts: [{ name: 'gateway', context: { cluster: 'gateway' } }],
    'current-context': 'gateway',
  });
}
