import { describe, expect, it } from '@jest/globals';
import { dropletJson, SIZES } from './droplets';
import { answerFaults, requestFaults } from './specification';

const CREATE = 'POST /v2/droplets';
const least = { name: 'a', size: 's-1vcpu-1gb', image: 'ubuntu-24-04-x64' };

describe('the check against the specification', () => {
  it('passes a call that keeps to it', () => {
    expect(requestFaults(CREATE, {}, least)).toEqual([]);
  });

  it.each<[string, string, Record<string, string>, object?]>([
    ["required property 'image'", CREATE, {}, { ...least, image: undefined }],
    ['body/name must match', CREATE, {}, { ...least, name: 'a_b' }],
    ['body/tags must be array', CREATE, {}, { ...least, tags: 'a' }],
    ['userData is not a field', CREATE, {}, { ...least, userData: '' }],
    ['per_page must be <= 200', 'GET /v2/sizes', { per_page: '201' }, undefined],
    ['tag is not a parameter', 'GET /v2/droplets', { tag: 'a' }, undefined],
    ['droplet_id must be integer', 'DELETE /v2/droplets/{droplet_id}', { droplet_id: 'a' }, undefined],
    ['not a known operation', 'DELETE /v2/droplets', {}, undefined],
  ])('finds "%s"', (fault, operation, parameters, body) => {
    expect(requestFaults(operation, parameters, body)).toEqual([expect.stringContaining(fault)]);
  });

  it('checks answers', () => {
    const droplet = dropletJson({ id: 1, name: 'a', status: 'new', size: SIZES[0]!, tags: [], userData: '' });
    expect(answerFaults(CREATE, 202, { droplet, links: {} })).toEqual([]);
    expect(answerFaults(CREATE, 202, { droplet: { ...droplet, status: 'up' }, links: {} })).toHaveLength(1);
    expect(answerFaults(CREATE, 422, { message: 'It has no id.' })).toHaveLength(1);
  });
});
