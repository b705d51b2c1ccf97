CREATE TABLE item AS
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
    SELECT i AS id, i * 7919 % 1009 AS kind, printf('%x', i * 2654435761 % 1000003) AS name FROM n;
CREATE INDEX item_name ON item(name);
SELECT kind, count(*), max(name) FROM item GROUP BY kind ORDER BY 3 LIMIT 1;
SELECT count(*) FROM item a JOIN item b USING (name) WHERE a.name LIKE '%a%';
