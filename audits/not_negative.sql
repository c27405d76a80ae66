-- Refunds are a status here, never a negative amount.
AUDIT (name not_negative);

SELECT @column
FROM @this_model
WHERE @column < 0
