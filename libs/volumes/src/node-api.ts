// A node calls the gateway on the tunnel's port, with its tunnel certificate, and offers no ALPN protocol.
//
// - `GET /v1/volumes/HANDLE` waits a limited time for the volume to be attached to this node, and returns `Attached`.
// - With `?attachment=ID` and an upgrade, the connection is forwarded to the volume's NBD server.
//
// The error `forbidden` is final: that attachment was replaced. After any other error, the node retries.

export const NODE_VOLUMES_PATH = '/v1/volumes/';

export interface Attached {
  attachment: string;
  /** The image's size in bytes. */
  size: number;
}
