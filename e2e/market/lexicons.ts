import type { LexiconDoc } from '@atproto/lexicon';
import { NSID } from '@ebbtide/market';

const text = { type: 'string' };
const time = { type: 'string', format: 'datetime' };
const cid = { type: 'string', format: 'cid' };
const uri = { type: 'string', format: 'at-uri' };
const ref = { type: 'ref', ref: 'com.atproto.repo.strongRef' };
const signatures = { type: 'array', minLength: 1, items: { type: 'ref', ref: 'network.attested.signature' } };

const object = (properties: object) => ({ type: 'object', required: Object.keys(properties), properties });
const document = (id: string, main: object) => ({ lexicon: 1, id, defs: { main } }) as LexiconDoc;
const record = (id: string, fields: object) =>
  document(id, { type: 'record', key: 'any', record: object({ ...fields, createdAt: time }) });

/** The fields that a peer needs in each record that Ebbtide writes. Every field listed here is required. */
export const ownLexicons = (): LexiconDoc[] =>
  // The library rewrites the references in the documents that it is given.
  structuredClone([
    document('com.atproto.repo.strongRef', object({ uri, cid })),
    document('network.attested.signature', object({ key: text, cid, signature: { type: 'bytes' } })),
    record(NSID.keyBinding, { keyId: text, challenge: text, service: text }),
    record(NSID.offering, { appliesTo: { type: 'array', items: text }, endpointUrl: text }),
    record(NSID.heartbeat, { offering: uri }),
    record(NSID.vm, { role: text, cpus: { type: 'integer' }, mem: text, disk: text, user_data: text }),
    record(NSID.rfp, { payload: ref, signatures }),
    record(NSID.config, {
      issuer_uri: text,
      subject: text,
      token_path: text,
      url_path: text,
      url_route: text,
    }),
    record(NSID.freeTerms, { reason: text, signatures }),
    record(NSID.bid, { rfp: ref, payload: ref, config: ref, signatures }),
    record(NSID.rbac, { roles: { type: 'unknown' } }),
    record(NSID.accept, { rfp: ref, bid: ref, signatures }),
    record(NSID.receipt, { rfp: ref, bid: ref, accept: ref, cid, signatures }),
    record(NSID.event, { receipt: ref, payload: ref, signatures }),
    record(NSID.vmOnNetwork, { address: text }),
    record(NSID.vmDelete, { reason: text }),
    record(NSID.vmTerminated, { reason: text, observedAt: time }),
  ]);
