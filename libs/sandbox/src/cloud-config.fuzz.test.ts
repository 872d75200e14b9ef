import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { fuzz, mutatedJson, mutatedText } from '#fuzz';
import { cloudInitScript, parseCloudConfig } from './cloud-config';

const config = {
  hostname: 'node1',
  write_files: [{ path: '/etc/a', content: 'b25l', encoding: 'b64', permissions: 420 }],
  runcmd: ['echo a', ['sleep', 1]],
};
const yaml = 'write_files:\n- path: /etc/a\n  permissions: 0644\nbootcmd: &a [[sleep, 1]]\nruncmd: *a\n';

fuzz(
  'a mutated cloud-config is refused in its own words, or makes a script with sound modes',
  fc.oneof(
    mutatedJson(fc.constant(config)).map((value) => JSON.stringify(value)),
    mutatedText(fc.constant(yaml), ['*b', '<<: ', '!!binary ', '- ', '{', '---\n']),
  ),
  (text) => {
    let read;
    try {
      read = parseCloudConfig(`#cloud-config\n${text}`);
    } catch (error) {
      return expect(String(error)).toMatch(/^Error: user_data /);
    }
    for (const { permissions = '644' } of read.write_files) expect(permissions).toMatch(/^[0-7]{1,4}$/);
    expect(cloudInitScript(read)).not.toContain('\0');
  },
);
