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
