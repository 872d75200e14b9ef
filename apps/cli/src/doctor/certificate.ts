import type { AccountReport } from '@ebbtide/sdk';
import { finding, type Finding } from './finding';

const ADVICE = {
  Valid: false,
  Private: "Have the gateway get a certificate by ACME, with the chart's tls.acme or with EBBTIDE_ACME_HOST.",
  Failing:
    "Check that the name leads to the gateway's port 443, and that the gateway reaches the ACME server.",
} as const;

/** Only the operator's report has the gateway's certificate. */
export function checkCertificate({ gatewayCertificate }: AccountReport): Finding[] {
  if (!gatewayCertificate) return [];
  const { state, message } = gatewayCertificate;
  return [finding('Certificate', message, ADVICE[state], state === 'Private' ? 'note' : 'fault')];
}
