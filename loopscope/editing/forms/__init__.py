"""The forms of the sidebar, as data. `components/editor/fields.js` draws them."""
