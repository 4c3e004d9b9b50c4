import { PGlite } from '@electric-sql/pglite';
import { pg_trgm } from '@electric-sql/pglite/contrib/pg_trgm';

const db = (globalThis.db = await PGlite.create({ extensions: { pg_trgm } }));
await db.exec('create extension pg_trgm');
console.log((await db.query("select similarity('heap', 'heaps') as alike, count(*) from generate_series(1, 10000)")).rows);
process.exit(0);
