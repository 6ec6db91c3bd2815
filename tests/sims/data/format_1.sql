BEGIN TRANSACTION;
CREATE TABLE blocks (
    cell TEXT NOT NULL,
    block INTEGER NOT NULL,
    seconds_per_frame REAL NOT NULL,
    scores BLOB NOT NULL,
    PRIMARY KEY (cell, block)
);
INSERT INTO "blocks" VALUES('c784cb601ae1fe502d9e07a3c877f437',0,1.47258374909142730757e-04,X'0000000068B0213914EA633D0000803F9BA5B83C9B07363D000000414927373E4DDD023D000020416012803E2D303A3D00000040AA12913D04DA583D00000040B2D8403DA9354A3D0000104137EB463E1BFA873D000000407009033D48EF573D');
INSERT INTO "blocks" VALUES('0fd42fd9755ed67774473f4d209bf863',0,7.24305000403546728193e-05,X'0000803FAF933D3C846FE73D00000000D6D70A3D47471D3E0000D841A0492B3FEDE5093E000088411F6ED43EEF80CB3D000090417168B03EC7CF343E0000004131E9293E4306F43D000088410A33B93E1293073E0000C040A424173E4036383E');
INSERT INTO "blocks" VALUES('1fe319176e6c8c7e26f32b1e598fbbe7',0,5.35286249032651539891e-05,X'000000003F10463BD4020E3E0000004160A9663EC68C5E3E0000084254484C3F3E4B803E0000C8415A90043FC276223E0000A04026AB243E40ECAA3D0000C04015DC353E7827CE3D00004040DEB78F3DD1A60B3E0000E0409F383C3E8AA8AD3D');
INSERT INTO "blocks" VALUES('a1cf64d8cc930b3343235b7d6cdd9d6b',0,8.52208750075078569352e-05,X'00000000715E1C320279BE3C00000000F58D3E37BEB4CA3C0000803F648A5E3D2107EF3C0000404093FE673DAD7FD63C00000040380F273D99CAD93C0000803F88B6273D51BBD93C00000000DA0AB13518DBDE3C000000009A23163CE660C83C');
CREATE TABLE runs (id INTEGER PRIMARY KEY, plan TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'{"points": [{"settings": {"snr_db": 5, "sir_db": 3, "antennas": 2, "n_symbols": 200, "seed": 1}, "derived": {}, "layout": {"n_symbols": 200, "data_symbols": 150, "bits_per_symbol": 1, "counted_bits": 150, "block_frames": 256}, "cells": [{"key": "c784cb601ae1fe502d9e07a3c877f437", "receiver": "bp", "options": {}}, {"key": "0fd42fd9755ed67774473f4d209bf863", "receiver": "linear", "options": {}}]}, {"settings": {"snr_db": 10, "sir_db": 3, "antennas": 2, "n_symbols": 200, "seed": 1}, "derived": {}, "layout": {"n_symbols": 200, "data_symbols": 150, "bits_per_symbol": 1, "counted_bits": 150, "block_frames": 256}, "cells": [{"key": "a1cf64d8cc930b3343235b7d6cdd9d6b", "receiver": "bp", "options": {}}, {"key": "1fe319176e6c8c7e26f32b1e598fbbe7", "receiver": "linear", "options": {}}]}], "stop": {"relative_error": 0.0, "max_frames": 8, "max_errors": null, "min_frames": 0, "metric": "ber", "together": false}, "report": {"title": "", "x": null, "metrics": [], "reference": null, "target": null, "select": {}}, "study": {"seed": 1, "n_symbols": 200, "link": {"snr_db": [5, 10], "sir_db": 3, "antennas": 2}, "receivers": {"bp": {"kind": "bp"}, "linear": {"kind": "linear"}}}, "versions": {"python": "3.11.7", "hmmjoint": "0.1.0", "numpy": "2.4.6", "scipy": "1.17.1", "numba": "0.68.1"}}');
COMMIT;
PRAGMA application_id = 1936289139;
PRAGMA user_version = 1;
