import { join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { chartFiles } from './files';

for (const [path, text] of Object.entries(chartFiles()))
  writeAtomically(join(import.meta.dirname, '../../charts/ebbtide', path), text, 0o644);
