CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE chunks (number INTEGER PRIMARY KEY, results TEXT NOT NULL);
INSERT INTO facts VALUES ('format_version', '1'), ('chunk_rows', '2');
INSERT INTO chunks VALUES (0, '[[["agree", "for", [0.5, 0.3, 0.2], false]], "empty post"]');
