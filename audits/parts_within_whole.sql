-- A part that exceeds its whole usually means that a join multiplied rows.
AUDIT (name parts_within_whole);

SELECT @part, @whole
FROM @this_model
WHERE @part > @whole
