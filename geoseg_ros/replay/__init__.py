"""A bag through the pipeline, and the journal that a report needs of it."""
