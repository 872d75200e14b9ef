/** The page on which an account gives its main password to its PDS. */
export const ASSOCIATION_PATH = '/associate';

/** Only what can't add a source or a directive to the policy. A PDS without TLS must be on the browser's machine. */
const PDS_ORIGIN = /^(https:\/\/[a-z0-9][a-z0-9.-]{0,252}|http:\/\/(localhost|127\.0\.0\.1))(:\d{1,5})?$/;

/**
 * The content security policy for a request's URL. The console may connect only to the gateway. The association page
 * may connect only to the PDS that its URL names, so the browser refuses any call from there to the gateway.
 */
export function policyFor(url: string): string {
  const [path, query] = url.split('?', 2);
  const pds = new URLSearchParams(query).get('pds') ?? '';
  const connects = path !== ASSOCIATION_PATH ? "'self'" : PDS_ORIGIN.test(pds) ? pds : "'none'";
  return [
    "default-src 'none'",
    ...['script', 'style', 'img'].map((kind) => `${kind}-src 'self'`),
    `connect-src ${connects}`,
    ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; ');
}
