"""Operations on arrays, laid out as (batch, *spatial, channels)."""
